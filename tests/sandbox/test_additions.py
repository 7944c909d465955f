"""Added dependencies are installed on top of the base's install, where that gives what a fresh clone would get."""

import io
import json
import tarfile
import zipfile

import pytest

from jobs.config.files import Files
from jobs.config.model import SetupSection
from jobs.config.setup import Setup
from jobs.environment.additions import commands_for_additions, only_adds_dependencies
from jobs.environment.setup import SetupFailed
from jobs.environment.setup_plan import plan_setup
from tests.sandbox.project import only

LIST = "requirements.txt"
NO_FILES = Files((), lambda _: None)
UV_LOCK = '[[package]]\nname = "{}"\nversion = "{}"\nsdist = {{ hash = "sha256:{}" }}\n'


@pytest.mark.parametrize(
    ("command", "rewritten"),
    [
        ("cd api && uv sync --locked --group=test", "cd api && uv sync --locked --group=test"),
        ("poetry install --with=test; pip install ruff==1", "poetry sync --with=test && pip install ruff==1"),
        ("python3 -m venv ~/.venv && pip install -e '.[test]'", "pip install -e '.[test]'"),
        ("NX=$TMPDIR pnpm install --frozen-lockfile", "NX=$TMPDIR pnpm install --frozen-lockfile"),
        ("mkdir -p data && touch .env", "mkdir -p data && touch .env"),
        ("poetry install; .venv/bin/python -m ensurepip", "poetry sync && .venv/bin/python -m ensurepip"),
        ("uv sync", None),
        ("uv sync --locked --inexact", None),
        ("pnpm install --frozen-lockfile=false", None),
        ("pip install --target vendor six", None),
        ("npm ci && npm run build", None),
        ("npm ci || make", None),
        (". ./build.sh && npm ci", None),
    ],
)
def test_only_package_managers_run_on_top_of_their_own_result(command, rewritten):
    assert commands_for_additions([command], NO_FILES) == ((rewritten,) if rewritten else ())


@pytest.mark.parametrize(
    ("scripts", "runs_on_top"),
    [({"prepare": "husky", "test": "jest"}, True), ({"prepare": "husky && tsc"}, False), ({"install": "make"}, False)],
)
def test_a_projects_own_install_script_always_starts_from_nothing(scripts, runs_on_top):
    files = Files(["apps/web/package.json"], lambda _: json.dumps({"scripts": scripts}))
    assert bool(commands_for_additions(["npm ci"], files)) == runs_on_top


@pytest.mark.parametrize(
    ("path", "before", "after", "only_adds"),
    [
        ("package.json", '{"name": "a"}', '{"name": "a", "devDependencies": {"b": "1"}}', True),
        ("package.json", '{"dependencies": {"b": "1"}}', '{"dependencies": {"b": "2"}}', False),
        ("package.json", '{"dependencies": {"b": "1"}}', '{"optionalDependencies": {"b": "1"}}', False),
        ("package.json", '{"name": "a"}', '{"name": "a", "pnpm": {"neverBuiltDependencies": ["b"]}}', False),
        ("package.json", '{"name": "a", "scripts": {"prepare": "tsc"}}', '{"name": "a"}', False),
        ("pyproject.toml", 'project.dependencies = ["b"]', 'project.dependencies = ["a", "b"]', True),
        ("pyproject.toml", 'project.dependencies = ["b[x]"]', 'project.dependencies = ["b"]', False),
        ("pyproject.toml", 'tool.x.packages = ["b"]', 'tool.x.packages = ["a", "b"]', False),
        (LIST, "b==1 \\\n --hash=x\n # via c\n", "a\nb==1 \\\n --hash=x\n # via a, c\n", True),
        (LIST, "a\nb\n", "a\n# b\n", False),
        (LIST, "a\n", "a\n--no-binary a\n", False),
        ("uv.lock", UV_LOCK.format("b", 1, 7), UV_LOCK.format("a", 1, 6) + UV_LOCK.format("b", 1, 7), True),
        ("uv.lock", UV_LOCK.format("b", 1, 7), UV_LOCK.format("b", 2, 7), False),
        ("uv.lock", UV_LOCK.format("b", 1, 7), UV_LOCK.format("b", 1, 8), False),
        (".npmrc", "", "omit=dev", False),
    ],
)
def test_a_change_only_adds_if_it_keeps_all_else(path, before, after, only_adds):
    assert only_adds_dependencies(path, Files([path], lambda _: before), Files([path], lambda _: after)) == only_adds


def scripted(whole, for_additions):
    return Setup((f"mkdir node_modules; {whole}",), (LIST,), for_additions=(for_additions,))


@only("overlay")
def test_an_addition_keeps_the_rest_and_what_it_writes_reaches_no_other_tree(project):
    project.commit({LIST: "a\n"})
    setup = scripted(
        "cd node_modules; mkdir kept renewed; touch gone renewed/old; echo base | tee kept/a kept/b ../made > ~/b",
        "tail -1 requirements.txt | tee -a node_modules/kept/b made ~/b; cd node_modules; rm -r gone renewed; "
        "mkdir renewed; touch renewed/new",
    )
    look = "echo $(find node_modules ! -type d | sort | cut -d/ -f2-) $(cat node_modules/kept/b made ~/b)"
    on_the_base = project.output(look, setup=setup)

    for added in "xy":
        found = project.output(look, project.tree({LIST: f"a\n{added}\n"}), setup)
        assert found == "kept/a kept/b renewed/new" + f" base {added}" * 3 + "\n"

    assert project.output(look, setup=setup) == on_the_base == "gone kept/a kept/b renewed/old base base base\n"


@only("overlay")
@pytest.mark.parametrize("edited", ["first", "second"])
def test_what_either_install_read_is_never_stale(project, edited):
    project.commit({LIST: "a\n", "src/first": "1", "lib/second": "1"})
    setup = scripted(f"cat src/first > ~/first; grep -q b {LIST} && cat lib/second > ~/second; true", "cp lib/second ~")
    project.output("true", setup=setup)
    added = project.tree({LIST: "a\nb\n"})
    project.output("true", added, setup)

    path = "src/first" if edited == "first" else "lib/second"
    assert project.output(f"cat ~/{edited}", project.tree({path: "2"}, added), setup) == "2"


@only("overlay")
def test_a_tree_is_not_blamed_for_what_fails_only_on_top_of_an_install(project):
    project.commit({LIST: "a\n"})
    setup = scripted(f"cp {LIST} ~", "mkdir node_modules")
    project.output("true", setup=setup)
    assert project.output(f"cat ~/{LIST}", project.tree({LIST: "a\nb\n"}), setup) == "a\nb\n"


def planned(*commands, **env):
    return plan_setup(SetupSection(run=list(commands), env=env), NO_FILES)


def wheel(name, version, *requirements, folder="wheels"):
    metadata = [
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}",
        *map("Requires-Dist: {}".format, requirements),
    ]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(metadata))
        archive.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{name}-{version}.dist-info/RECORD", "")
    return {f"{folder}/{name}-{version}-py3-none-any.whl": content.getvalue()}


@only("overlay")
def test_pip_never_keeps_what_only_a_replaced_version_needed(project):
    wheels = wheel("cart", 1) | wheel("cart", 2, "tax") | wheel("tax", 1) | wheel("gift", 1) | wheel("old", 1, "cart<2")
    project.commit(wheels | {LIST: "cart\n"})
    setup = planned(f"pip install -r {LIST}", PIP_NO_INDEX="1", PIP_FIND_LINKS="wheels")
    packages = "cd ~/.python/lib/*/site-packages; stat -c %y cart.py; echo [a-z]*.py"

    (first, _), (when, added), (_, replaced) = (
        project.output(packages, project.tree({LIST: f"cart\n{more}"}), setup).splitlines()
        for more in ("", "gift", "old")
    )

    assert (when, added, replaced) == (first, "cart.py gift.py tax.py", "cart.py old.py")


BACKEND = """
import glob, shutil, tomllib

def build_wheel(folder, *_, **__):
    is_optional = tomllib.load(open("pyproject.toml", "rb"))["tool"]["dependencies"]["tax"].get("optional")
    return shutil.copy(*glob.glob("optional/*" if is_optional else "required/*"), folder).rpartition("/")[2]
"""


@only("overlay")
def test_pip_never_keeps_what_the_project_no_longer_requires_though_its_manifest_only_grew(project):
    manifest = 'build-system = {requires = [], build-backend = "backend", backend-path = ["."]}\n'
    manifest += '[tool.dependencies.tax]\nversion = "1"\n'
    built = wheel("shop", 1, "tax", folder="required") | wheel("shop", 1, "tax; extra == 'eu'", folder="optional")
    project.commit(built | wheel("tax", 1) | {"pyproject.toml": manifest, "backend.py": BACKEND})
    setup = planned("pip install .", PIP_NO_INDEX="1", PIP_FIND_LINKS="wheels")
    packages = "cd ~/.python/lib/*/site-packages; echo [a-z]*.py"

    assert project.output(packages, setup=setup) == "shop.py tax.py\n"
    assert (
        project.output(packages, project.tree({"pyproject.toml": f"{manifest}optional = true"}), setup) == "shop.py\n"
    )


def tarball(name):
    manifest = json.dumps({"name": name, "version": "1.0.0"}).encode()
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(manifest)
        archive.addfile(member, io.BytesIO(manifest))
    return {f"{name}.tgz": content.getvalue()}


@only("overlay")
def test_npm_adds_what_is_locked_and_still_refuses_a_lock_that_is_behind(project):
    project.commit(tarball("cart") | tarball("gift") | {"package.json": '{"name": "shop"}'})
    project.commit(project.changes_by("npm install --offline --package-lock-only ./cart.tgz"))
    added = project.changes_by("npm install --offline --package-lock-only ./gift.tgz")
    setup = planned("npm ci")
    when = "stat -c %y node_modules/cart/package.json"

    first = project.output(when, setup=setup)
    assert project.output(f"{when}; ls node_modules", project.tree(added), setup) == f"{first}cart\ngift\n"
    with pytest.raises(SetupFailed, match="`npm ci` exited"):
        project.output("true", project.tree({"package.json": added["package.json"]}), setup)


@only("overlay")
@pytest.mark.parametrize("command", ["npm ci --prefix=web", "cd web/app && npm ci"])
def test_npm_refuses_a_lock_that_is_behind_in_another_folder(project, command):
    manifests = {"web/package.json": '{"workspaces": ["app"]}', "web/app/package.json": '{"name": "app"}'}
    project.commit(tarball("gift") | manifests)
    project.commit(project.changes_by("cd web; npm install --offline --package-lock-only"))
    project.output("true", setup=planned(command))

    added = project.tree({"web/app/package.json": '{"name": "app", "dependencies": {"gift": "file:../../gift.tgz"}}'})
    with pytest.raises(SetupFailed, match="exited"):
        project.output("true", added, planned(command))
