"""What a command can and cannot reach. Everything that these tests look for, they planted themselves."""

import dataclasses
import os
import socket
import uuid
import venv
from pathlib import Path

import pytest

from bot.settings import BotSettings
from jobs.config.setup import Setup
from jobs.errors import UserError
from jobs.sandbox.command import Mount
from jobs.sandbox.factory import open_sandbox
from jobs.sandbox.toolchains import Toolchains
from jobs.settings import Settings
from tests.sandbox.project import PYTHON, only, sh

CONNECT = """
import socket, sys
port, path, name = sys.argv[1:]
for address in [("127.0.0.1", int(port)), path, "\\0" + name]:
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    print("blocked" if socket.socket(family).connect_ex(address) else "reached")
"""


@pytest.fixture(params=["check", "setup"])
def seen_by(request, project):
    """Return a function that runs a script, as a check or as setup, and gives what it printed."""
    project.commit({"connect.py": CONNECT})
    if request.param == "check":
        return project.output
    return lambda script: project.output("cat ~/seen", setup=Setup((f"({script}) > ~/seen 2>&1",), ()))


@only("overlay", "unsandboxed")
def test_only_unsandboxed_code_reads_the_workers_key_or_another_runs_files(project, seen_by):
    (key := project.folder / "app.pem").write_text("planted key\n")
    with project.open() as other:
        sh(other, "echo planted test > held_out.py")
        seen = seen_by(f"cat {key} {other.disk.root}/held_out.py held_out.py 2>/dev/null || true")
    assert seen == ("" if project.sandbox.isolated else "planted key\nplanted test\n")


@only("overlay", "unsandboxed")
def test_only_unsandboxed_code_reaches_the_workers_listeners(project, seen_by):
    path, name = project.folder / "s", uuid.uuid4().hex
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(str(path), family=socket.AF_UNIX),
        socket.create_server(f"\0{name}", family=socket.AF_UNIX),
    ):
        seen = seen_by(f"{PYTHON} connect.py {port.getsockname()[1]} {path} {name}")
    assert seen.split() == ["blocked" if project.sandbox.isolated else "reached"] * 3


@only("overlay", "unsandboxed")
def test_the_workers_environment_is_not_passed_on(project, seen_by, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "planted key")
    sandbox = open_sandbox(Settings(data_dir=project.folder / "data", sandbox=project.sandbox.isolated))
    with project.another_run(sandbox):
        seen = seen_by("env; cat /proc/[0-9]*/environ || true" if sandbox.isolated else "env")
    assert "PATH=" in seen and "planted key" not in seen


@only("overlay")
def test_a_resolver_library_finds_a_name_server_and_not_the_workers(project, seen_by):
    assert seen_by("cat /etc/resolv.conf") == "nameserver 127.0.0.1\n"


@only("overlay")
def test_a_check_can_run_a_server_of_its_own(project):
    project.commit({"a": ""})
    serve = (
        "s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname()); print(s.accept()[1][0])"
    )
    assert project.output(f'{PYTHON} -c "import socket; {serve}"') == "127.0.0.1\n"


@only("overlay")
def test_a_mount_is_read_only_unless_asked(project):
    project.commit({"a": ""})
    shared = project.folder / "shared"
    shared.mkdir()
    with project.open() as workspace:
        assert workspace.run(["touch", f"{shared}/a"], timeout=60, mounts=[Mount(shared)]).exit_code
        sh(workspace, f"touch {shared}/b", mounts=[Mount(shared, writable=True)])
    assert list(shared.iterdir()) == [shared / "b"]


@only("overlay")
def test_a_link_left_by_an_earlier_command_does_not_divert_a_mount(project):
    project.commit({"a": ""})
    shared = project.folder / "shared"
    elsewhere = project.folder / "elsewhere"
    shared.mkdir()
    elsewhere.mkdir()
    with project.open() as workspace:
        workspace.run(["sh", "-c", f"mkdir -p {project.folder.parent}; ln -s {elsewhere} {project.folder}"], timeout=60)
        sh(workspace, f"touch {shared}/b", mounts=[Mount(shared, writable=True)])
    assert [*shared.iterdir(), *elsewhere.iterdir()] == [shared / "b"]


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)


@only("overlay")
def test_the_apps_key_is_hidden_even_in_a_folder_that_commands_see(project):
    project.commit({"a": ""})
    plant(tools := project.folder / "tools", {"lib/app.pem": "planted key", "lib/shown": "shown"})
    settings = BotSettings(
        data_dir=project.folder / "data", private_key_file=tools / "lib/app.pem", sandbox_mounts=str(tools)
    )
    with project.another_run(open_sandbox(settings)):
        assert project.output(f"cat {tools}/lib/*") == "shown"


NODE = ".nvm/versions/node/v20"
TOOLS = {
    ".cargo/bin/rusty": "#!/bin/sh\necho rusty",
    "mine": "#!/bin/sh\necho mine",
    "tools/t": "#!/bin/sh\n",
    f"{NODE}/bin/noder": '#!/bin/sh\ncat "${0%/*}/../lib/node_modules/a"',
    f"{NODE}/lib/node_modules/a": "a ",
    "conda/conda-meta/history": "",
    "conda/bin/c": "#!/bin/sh\ncat ${0%/*}/../lib/c",
    "conda/lib/c": "c ",
}
SECRETS = f""".ssh/id .npmrc .cargo/credentials.toml app/.env app/.venv/pip.conf .local/share/keyring conda/.condarc
    {NODE}/etc/npmrc {NODE}/lib/node_modules/npm/npmrc tools/.env conda/lib/data/app.pem"""


@pytest.fixture
def home(project):
    """A worker's home folder, with toolchains on PATH and secrets beside them."""
    home = project.folder / "home"
    plant(home, TOOLS | dict.fromkeys(SECRETS.split(), "planted secret"))
    venv.create(home / "app/.venv", symlinks=True)
    pipx = home / ".local/share/pipx/tool"
    venv.create(pipx, symlinks=True)
    plant(pipx, {"bin/tool": f"#!{pipx}/bin/python\nimport ssl; print('tool')"})
    (home / ".local/bin").mkdir()
    (home / ".local/bin/tool").symlink_to(pipx / "bin/tool")
    folders = ["app/.venv/bin", ".cargo/bin", f"{NODE}/bin", ".local/bin", "conda/bin", "tools", "."]
    path = os.pathsep.join([*(str(home / folder) for folder in folders), "/usr/bin", "/bin"])
    toolchains = Toolchains({"PATH": path}, private=[home, home / "app", home / "conda/lib/data"])
    project.commit({"a": ""})
    with project.another_run(dataclasses.replace(project.sandbox, toolchains=toolchains)):
        yield home


@only("overlay")
def test_toolchains_on_the_path_work(project, home):
    printed = project.output("python -c 'import sys; print(sys.prefix)'; rusty; noder; c; tool; mine")
    assert printed.split() == [str(home / "app/.venv"), "rusty", "a", "c", "tool", "mine"]


@only("overlay")
def test_toolchains_are_read_only(project, home):
    assert "Read-only" in project.output(f"touch {home}/.cargo/bin/rusty || true")


@only("overlay")
def test_secrets_beside_toolchains_are_hidden_even_within_a_mount(project, home):
    search = f"grep -rl 'planted secret' {home} || true"
    with project.open() as workspace:
        assert sh(workspace, search) == ""
        assert sh(workspace, search, mounts=[Mount(home / "conda")]) == ""


@only("overlay")
def test_a_command_inherits_nothing_open_but_its_streams(project, seen_by):
    assert seen_by("sh -c 'ls /proc/$$/fd'").split() == ["0", "1", "2"]


def fake_bubblewrap(tmp_path, monkeypatch, script):
    plant(tmp_path / "bin", {"bwrap": f"#!/bin/sh\n{script}"})
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return Settings(data_dir=tmp_path / "data", sandbox=True)


def test_a_sandbox_that_isolates_nothing_is_found_out(tmp_path, monkeypatch):
    runs_it_plainly = f'mkdir -p {tmp_path}/renewed; cd {tmp_path}; shift 7; printf "\\0"; exec "$@"'
    with pytest.raises(UserError, match="could read a file outside it and reach a port"):
        open_sandbox(fake_bubblewrap(tmp_path, monkeypatch, runs_it_plainly))


def test_a_sandbox_that_cannot_start_names_the_cause_and_the_fix(tmp_path, monkeypatch):
    settings = fake_bubblewrap(tmp_path, monkeypatch, "echo 'bwrap: setting up uid map: Permission denied'; exit 1")
    with pytest.raises(UserError, match=r"(?s)uid map.*user namespaces.*TRUELOOP_SANDBOX=false"):
        open_sandbox(settings)


def test_a_missing_bubblewrap_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="apt-get install bubblewrap"):
        open_sandbox(Settings(data_dir=tmp_path / "data", sandbox=True))


def test_an_older_bubblewrap_isolates_without_overlays(tmp_path, monkeypatch, sandboxes):
    old = f'grep -qa -- --overlay-src /dev/fd/$2 && exit 1; exec {sandboxes["copy"].program} "$@"'
    sandbox = open_sandbox(fake_bubblewrap(tmp_path, monkeypatch, old))
    assert (sandbox.isolated, sandbox.overlays) == (True, False)
    assert not list(Path(tmp_path).glob("data/*/*"))


def test_a_data_folder_that_cannot_be_used_is_named_with_its_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="TRUELOOP_DATA_DIR"):
        open_sandbox(Settings(data_dir=tmp_path / "file", sandbox=True))


def test_a_missing_mount_is_named_with_its_setting(tmp_path):
    with pytest.raises(UserError, match="TRUELOOP_SANDBOX_MOUNTS"):
        open_sandbox(Settings(data_dir=tmp_path, sandbox_mounts=f"{tmp_path}, {tmp_path}/missing"))
