"""Toolchains and tools, installed by the real micromamba from a channel on loopback."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from jobs.config.setup import Setup
from jobs.config.tools import parse_tool
from jobs.environment.setup import SetupFailed
from jobs.runs.repository_folders import RepositoryFolders
from jobs.sandbox.registries import Channel
from tests.sandbox.channel import LocalChannel
from tests.sandbox.project import only

pytestmark = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")

NODE = Setup((), (), languages=("nodejs",))


def tools(*specs):
    return Setup((), (), tools=tuple(map(parse_tool, specs)))


@pytest.fixture
def channel(tmp_path):
    with closing(LocalChannel(tmp_path / "served")) as channel:
        for version in ("90.1.0", "90.3.0", "92.0.0"):
            channel.publish("nodejs", version, {"node": f"echo v{version}"})
        yield channel


@pytest.fixture(params=["overlay"])
def sandbox(request, sandboxes, channel, tmp_path):
    return replace(sandboxes[request.param], channel=Channel(channel.url, tmp_path / "data/tools"))


@only("overlay", "unsandboxed")
def test_a_pinned_version_is_installed_once_for_the_machine_and_named(project, channel):
    tree = project.commit({".nvmrc": "v90.1.0\n"})
    assert project.output("node", setup=NODE) == "v90.1.0\n"
    with project.another_run():
        assert project.output("node", setup=NODE) == "v90.1.0\n"
        assert project.workspaces.notes(tree, NODE) == ["Checks run on Node 90.1.0 from conda-forge, as `.nvmrc` asks."]
    assert channel.downloads == ["nodejs-90.1.0"]


def test_a_release_that_the_channel_lacks_is_replaced_by_one_of_its_series_but_not_in_silence(project):
    tree = project.commit({".nvmrc": "90.2.0"})
    assert project.output("node", setup=NODE) == "v90.3.0\n"
    assert "though `.nvmrc` asks for Node `90.2.0`" in project.workspaces.notes(tree, NODE)[0]


def test_a_change_that_moves_the_pin_is_installed_and_tested_on_the_new_version(project):
    setup = replace(NODE, commands=("node > ~/built-with",))
    project.commit({"package.json": '{"engines": {"node": ">=90"}}'})
    assert project.output("cat ~/built-with", setup=setup) == "v90.3.0\n"
    assert project.output("cat ~/built-with; node", project.tree({".nvmrc": "92"}), setup) == "v92.0.0\n" * 2


def test_a_pin_is_read_from_any_folder_that_a_workflow_names(project):
    steps = "[{with: {node-version-file: ci/versions/node}}, {run: npm test}]"
    project.commit({".github/workflows/ci.yml": f"jobs: {{ci: {{steps: {steps}}}}}", "ci/versions/node": "92"})
    assert project.output("node", setup=NODE) == "v92.0.0\n"


def test_a_pin_of_a_language_that_is_not_installed_unasked_is_named(project):
    tree = project.commit({".tool-versions": "java 21\nshellcheck 0.10\n", ".ruby-version": "3.3.0"})
    java, ruby = project.workspaces.notes(tree)
    assert "`.tool-versions` asks for java `21`" in java and "`tools: [openjdk=VERSION]`" in java
    assert "`.ruby-version` asks for ruby `3.3.0`" in ruby


def test_a_version_that_cannot_be_had_stops_the_run_and_says_how_to_get_it(project, sandbox):
    project.commit({".nvmrc": "91"})
    with pytest.raises(SetupFailed, match=r"`\.nvmrc` asks for Node `91`.*does not have it.*tools: \[nodejs="):
        project.output("node", setup=NODE)
    project.commit({".nvmrc": "92"})
    bare = replace(sandbox, toolchains=replace(sandbox.toolchains, environ={"PATH": "/nonexistent"}))
    with project.another_run(bare), pytest.raises(SetupFailed, match=r"asks for Node `92`.*Put micromamba on"):
        project.output("node", setup=NODE)


@pytest.mark.parametrize(("workers_cc", "compiler"), [("/usr/bin/cc", "the worker's"), (None, "conda-forge's")])
def test_go_gets_a_c_compiler_even_on_a_worker_that_has_none(project, channel, monkeypatch, workers_cc, compiler):
    which = shutil.which
    monkeypatch.setattr("shutil.which", lambda name, **where: workers_cc if name == "cc" else which(name, **where))
    channel.publish("go", "90.1", {"go": 'echo "${CC:-x86_64-conda-linux-gnu-cc}"'})
    channel.publish("c-compiler", "1", {"cc": 'echo "conda-forge\'s"'})
    project.commit({"a": ""})
    script = """go; cc 2>/dev/null || echo "the worker's" """
    assert project.output(script, setup=tools("go=90")) == f"cc\n{compiler}\n"


def test_a_tool_is_read_only_and_does_not_bring_its_own_interpreter_along(project, channel):
    channel.publish("greeter", "1.0", {"greet": "echo hello"}, depends=["nodejs"])
    project.commit({"a": ""})
    script = 'greet; node --version || true; echo > "$(command -v greet)" || echo refused'
    output = project.output(script, setup=tools("greeter"))
    assert output.startswith("hello") and output.endswith("refused\n") and "v92" not in output


def test_a_tool_can_find_its_prefix_from_the_path_that_started_it(project, channel):
    channel.publish("wrapped", "1.0", {"wrapper": 'exec "$(dirname "$0")/../bin/real"', "real": "echo found"})
    project.commit({"a": ""})
    assert project.output("wrapper", setup=tools("wrapped")) == "found\n"


def test_extensions_are_not_linked_by_the_linker_that_comes_with_python(project, channel):
    script = 'mkdir "$PREFIX/compiler_compat"; cd "$PREFIX/compiler_compat"; touch ld README'
    channel.publish("snake", "1.0", {".snake-post-link.sh": script})
    project.commit({"a": ""})
    assert project.output('ls "${CPATH%/*}/compiler_compat"', setup=tools("snake")) == "README\n"


@only("overlay", "unsandboxed")
def test_an_install_script_never_runs_outside_the_sandbox(project, channel, tmp_path):
    script = f'touch "$PREFIX/bin/was-run"; touch {tmp_path}/outside; true'
    channel.publish("scripted", "1.0", {".scripted-post-link.sh": script})
    project.commit({"a": ""})
    project.output("true", setup=tools("scripted"))
    assert not (tmp_path / "outside").exists()
    assert any(tmp_path.glob("data/tools/*/prefix/bin/was-run")) == project.sandbox.isolated


def test_tools_count_in_the_caches_limit_and_are_kept_while_a_run_uses_them(project, tmp_path):
    project.commit({".nvmrc": "92"})
    folders = RepositoryFolders(tmp_path / "data")
    with project.another_run():
        project.output("node", setup=NODE)
        assert folders.trim(0) == []
    assert len(folders.trim(0)) == 1
    assert project.output("node", setup=NODE) == "v92.0.0\n"
