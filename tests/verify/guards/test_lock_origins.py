"""The `lock-origin` guard, and the list of the dependencies that a change brings."""

import json
from types import SimpleNamespace

import pytest

from jobs.config.run_config import RunConfig
from jobs.environment.dependency_changes import dependency_changes
from jobs.git.repo import Repo, git
from jobs.sandbox.registries import Registries
from jobs.verify.guards.diff import Diff
from jobs.verify.guards.lock_origins import find_foreign_entries

# Each holds the package `ms`, at 2.1.3, from ADDRESS.
LOCKS = {
    "pdm.lock": '[[package]]\nname = "ms"\nversion = "2.1.3"\nurl = "ADDRESS"\n',
    "Pipfile.lock": '{"default": {"ms": {"version": "==2.1.3", "file": "ADDRESS"}}}',
    "package-lock.json": '{"packages": {"node_modules/ms": {"version": "2.1.3", "resolved": "ADDRESS"}}}',
    "pnpm-lock.yaml": "packages:\n  ms@2.1.3:\n    resolution: {tarball: 'ADDRESS'}\n",
    "yarn.lock": '# yarn lockfile v1\n\nms@^2, ms@^2.1:\n  version "2.1.3"\n  resolved "ADDRESS"\n',
    "web/yarn.lock": '__metadata: {version: 8}\n"ms@npm:^2":\n  version: 2.1.3\n  resolution: "ms@ADDRESS"\n',
    "bun.lock": '{"packages": {"ms": ["ms@2.1.3", "ADDRESS", {}, "sha512-x"],},}',
    "uv.lock": '[[package]]\nname = "ms"\nversion = "2.1.3"\nwheels = [{url = "ADDRESS"}]\n',
    "poetry.lock": '[[package]]\nname = "ms"\nversion = "2.1.3"\nsource = {type = "url", url = "ADDRESS"}\n',
    "Cargo.lock": '[[package]]\nname = "ms"\nversion = "2.1.3"\nsource = "ADDRESS"\n',
}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")
    git("init", "-q", "--bare", "--template=", folder)
    return Repo(folder)


def tree(repo, files):
    return repo.edit(repo.empty_tree, {path: repo.store(text.encode()) for path, text in files.items()})


def objections(repo, before, after):
    diff = Diff(repo, RunConfig(), tree(repo, before), tree(repo, after))
    return list(find_foreign_entries(SimpleNamespace(diff=diff, registries=Registries(hosts=["npm.corp.example"]))))


@pytest.mark.parametrize("path", LOCKS)
def test_only_a_new_entry_from_outside_the_registries_asks_a_person(repo, path):
    def lock(address):
        return {path: LOCKS[path].replace("ADDRESS", address)}

    for allowed in ("https://registry.npmjs.org/ms.tgz", "https://npm.corp.example/ms.tgz"):
        assert objections(repo, {}, lock(allowed)) == []
    for foreign in ("https://registry.npmjs.org.example/ms.tgz", "git+ssh://git@host.example/ms.git"):
        (objection,) = objections(repo, {}, lock(foreign))
        assert objection.asks and f"ms from {foreign}" in objection.message
    assert objections(repo, lock(foreign), {path: lock(foreign)[path] + "\n"}) == []
    (added,) = dependency_changes(repo, repo.empty_tree, tree(repo, lock(allowed)))
    assert (added.name, added.after) == ("ms", "2.1.3")


@pytest.mark.parametrize(
    "line",
    ["ms @ ADDRESS ; sys_platform == 'win32'", "-e git+ADDRESS#egg=ms", "ADDRESS", "--extra-index-url=ADDRESS"],
)
def test_a_requirements_file_counts_as_a_lock(repo, line):
    local = (
        "six  # https://six.example\nOr see https://a.example\n-e .\nown @ file:///own\n-i https://pypi.org/simple\n"
    )
    foreign = {"requirements/base.txt": local + line.replace("ADDRESS", "https://host.example/ms.zip")}

    assert objections(repo, {}, {"requirements/base.txt": local}) == []
    (objection,) = objections(repo, {}, foreign)
    assert objection.asks and "https://host.example/ms.zip" in objection.message


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("setup.py", "setup(name='app', packages=['app'], python_requires='>=3', install_requires=['idna==3'])"),
        ("setup.py", "EXTRAS = {'test': ['idna==3']}"),
        ("setup.cfg", "[options]\ninstall_requires =\n    idna==3\n"),
        ("requirements.in", "idna==3"),
        ("requirements.txt", "idna==3 --hash=sha256:00 \\\n  --hash=sha256:11\n"),
    ],
)
def test_a_dependency_is_listed_wherever_pip_finds_it(repo, path, text):
    (added,) = dependency_changes(repo, repo.empty_tree, tree(repo, {path: text}))
    assert (added.name, added.after) == ("idna", "==3")


def test_a_lock_that_cannot_be_read_asks_too(repo):
    assert "cannot be read" in objections(repo, {}, {"uv.lock": "[["})[0].message


def test_what_manifests_ask_for_is_listed_before_what_came_with_it(repo):
    def project(python, **node):
        locked = {f"node_modules/{name}": {"version": "1.0.0"} for name in [*node, *(["ms"] if node else [])]}
        return {
            "pyproject.toml": f"[dependency-groups]\ndev = ['{python}']",
            "package.json": json.dumps({"dependencies": node}),
            "package-lock.json": json.dumps({"packages": locked}),
        }

    changes = dependency_changes(repo, tree(repo, project("six==1.16")), tree(repo, project("six==1.17", debug="^1")))
    assert [(each.name, each.before, each.after, each.only_locked) for each in changes] == [
        ("debug", None, "^1", False),
        ("six", "==1.16", "==1.17", False),
        ("ms", None, "1.0.0", True),
    ]
