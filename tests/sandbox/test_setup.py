"""When setup runs again, and what it leaves in a workspace."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from jobs.config.setup import Setup
from jobs.environment.setup import SetupFailed
from jobs.git.repo import SYMLINK
from tests.sandbox.project import only, sh

STAMP = "cat /proc/sys/kernel/random/uuid > ~/stamp"  # tells one run of setup from another

# A build backend that needs no registry: a wheel holds either a copy of src/ or its address.
BACKEND = """
import pathlib, zipfile

def wheel(folder, files):
    files["shop-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n"
    files["shop-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files["shop-1.dist-info/RECORD"] = ""
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return "shop-1-py3-none-any.whl"

def build_wheel(folder, *_):
    return wheel(folder, {str(path.relative_to("src")): path.read_text() for path in pathlib.Path("src").rglob("*.py")})

def build_editable(folder, *_):
    return wheel(folder, {"shop.pth": str(pathlib.Path("src").resolve())})
"""
SHOP = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "test_it.py": "def test(): import shop; assert shop.PRICE",
    "src/shop/__init__.py": "PRICE = 'right'",
}
PRICE = "python -c 'import shop; print(shop.PRICE)'"


def setup(*commands, manifests=("*.lock",), **options):
    return Setup((STAMP, *commands), manifests, **options)


def stamp(project, setup, changes=None):
    """Return a value that identifies the run of setup which serves the base with these changes."""
    return project.output("cat ~/stamp", project.tree(changes or {}), setup)


@only("overlay", "copy")
def test_setup_runs_once_for_all_threads_and_runs(project):
    project.commit({"deps.lock": "1", "src/a": ""})
    with ThreadPoolExecutor(3) as pool:
        (first,) = set(pool.map(lambda n: stamp(project, setup(), {"src/a": str(n)}), range(3)))
    project.commit({"src/b": ""})
    with project.another_run():
        assert stamp(project, setup()) == first


@only("overlay", "copy")
def test_setup_runs_again_when_a_manifest_changes(project):
    project.commit({"deps.lock": "1", "src/a": ""})
    first = stamp(project, setup())
    bumped = stamp(project, setup(), {"deps.lock": "2"})
    assert bumped != first
    assert stamp(project, setup(), {"deps.lock": "2", "src/a": "edit"}) == bumped
    assert stamp(project, setup(), {"src/new.lock": ""}) not in (first, bumped)


@only("overlay", "copy")
def test_what_a_command_writes_over_an_install_reaches_no_other_workspace(project):
    project.commit({"deps.lock": "1"})
    install = setup("mkdir deps; echo good | tee deps/lib > ~/lib")
    project.output("echo bad | tee deps/lib > ~/lib", setup=install)
    assert project.output("cat deps/lib ~/lib", setup=install) == "good\ngood\n"


@only("overlay", "copy")
def test_an_install_from_an_engines_tree_serves_no_other_run(project):
    project.commit({"deps.lock": "1"})
    engines = stamp(project, setup(), {"deps.lock": "2"})
    project.commit({"deps.lock": "2"})
    with project.another_run():
        assert stamp(project, setup()) != engines


@only("overlay")
def test_setup_cannot_carry_held_out_tests_into_a_tree_without_them(project):
    project.commit({"deps.lock": ""})
    install, smuggle = setup("sh deps.lock"), {"deps.lock": "git grep -h answer HEAD -- '*.py' > ~/loot || true"}
    assert project.output("cat ~/loot", project.tree(smuggle | {"held_out.py": "answer"}), install) == "answer\n"
    assert project.output("cat ~/loot", project.tree(smuggle), install) == ""


def test_commands_get_setups_products_path_and_variables(project):
    project.commit({"a": ""})
    script = "mkdir deps; printf '#!/bin/sh\necho $MODE' > deps/tool; chmod +x deps/tool"
    assert project.output("tool", setup=setup(script, path=("deps",), env=(("MODE", "test"),))) == "test\n"


def test_tracked_files_stay_as_they_are_whatever_setup_did(project):
    project.commit({"deps.lock": "pinned", "doomed": "here"})
    assert project.output("cat deps.lock doomed", setup=setup("echo moved > deps.lock; rm doomed")) == "pinnedhere"


def test_a_snapshot_leaves_out_products_but_not_what_fills_a_folder_that_setup_left_empty(project):
    project.commit({"src/a": ""})
    install = setup("mkdir deps out; touch deps/tool src/version.py")
    script = "cat src/version.py; echo 1 | tee deps/more src/version.py out/mine"
    assert project.changes_by(script, setup=install) == {"out/mine": "1\n"}


@only("overlay", "copy")
@pytest.mark.parametrize(
    ("changes", "paths", "contents"),
    [
        pytest.param({"dist/a": None}, "dist/a", "built", id="a product replaces a deleted file"),
        pytest.param({"src/c": "mine"}, "dist/a src/c", "trackedmine", id="a new file replaces a product"),
        pytest.param({"src/b": None, "src": "a file now"}, "src", "a file now", id="a file replaces its folder"),
    ],
)
def test_a_product_shows_only_where_the_tree_has_nothing(project, changes, paths, contents):
    project.commit({"dist/a": "tracked", "src/b": ""})
    install = setup("mkdir -p dist; printf built | tee dist/a src/c || test -f src")
    assert project.output(f"cat {paths}", project.tree(changes), install) == contents


@pytest.fixture
def shop(project):
    project.commit(SHOP)
    return project


@only("overlay", "unsandboxed")
def test_an_editable_install_imports_the_candidate(shop):
    install = setup("pip install --no-index -e .")
    first = stamp(shop, install) if shop.sandbox.isolated else None
    broken = shop.tree({"src/shop/__init__.py": "PRICE = 0"})
    with shop.open(broken, install) as workspace:
        done = workspace.run(["pytest", "-q"], env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, timeout=60)
        assert "assert 0" in done.output and done.exit_code == 1
        assert first in (None, sh(workspace, "cat ~/stamp"))


@only("overlay")
def test_a_plain_install_of_the_project_is_never_stale(shop):
    install = setup("pip install --no-index .")
    assert shop.output(PRICE, setup=install) == "right\n"
    assert shop.output(PRICE, shop.tree({"src/shop/__init__.py": "PRICE = 'wrong'"}), install) == "wrong\n"


@only("overlay")
@pytest.mark.parametrize(
    ("build", "sees_new_files"),
    [
        ("mkdir ~/out; cat src/pkg/* > ~/out/bundle", True),
        ("cp -Rl src ~/out", True),
        ("mv src ~/out", True),
        ("mkdir ~/out; git archive HEAD src | tar -xC ~/out", True),
        ("mkdir ~/out; cp src/pkg/a ~/out/renamed", False),
    ],
)
def test_what_setup_built_from_source_is_built_again_when_that_source_changes(project, build, sees_new_files):
    project.commit({"src/pkg/a": "old", "docs/a": ""})
    built, install = "find ~/out -type f | sort | xargs cat", setup(build)
    assert project.output(built, setup=install) == "old"
    assert project.output(built, project.tree({"src/pkg/a": "new"}), install) == "new"
    assert project.output(built, project.tree({"src/pkg/b": "+"}), install) == ("old+" if sees_new_files else "old")


@only("overlay")
def test_a_build_is_made_again_for_a_first_source_in_a_folder_or_a_moved_link(project):
    project.commit({"src/a.c": "a", "src/later/README": "", "b": "b", "link": project.repo.store(b"src/a.c", SYMLINK)})
    install = setup("cat link $(find src -name '*.c' | sort) > ~/out")
    assert project.output("cat ~/out", project.tree({"src/later/c.c": "c"}), install) == "aac"
    assert project.output("cat ~/out", project.tree({"link": project.repo.store(b"b", SYMLINK)}), install) == "ba"


@only("overlay")
def test_a_build_is_reused_when_only_files_that_it_never_read_change(project):
    project.commit({"src/a": "code", "docs/a": "1"})
    install = setup("git status; git describe --always --dirty; cp -R src ~/out")
    assert stamp(project, install) == stamp(project, install, {"docs/a": "2", "docs/b": ""})


@only("overlay")
def test_a_new_install_starts_with_the_bases_downloads_and_never_an_engines(project):
    project.commit({"deps.lock": "base"})
    install = setup("mkdir -p $PIP_CACHE_DIR; touch $PIP_CACHE_DIR/$(cat deps.lock); ls $PIP_CACHE_DIR > ~/had")
    had = [project.output("cat ~/had", project.tree({"deps.lock": lock}), install) for lock in ("base", "x", "y")]
    assert had == ["base\n", "base\nx\n", "base\ny\n"]


@only("overlay", "unsandboxed")
def test_a_failed_command_is_named_and_tried_again_next_time(project):
    project.commit({"a": ""})
    outputs = set()
    for _ in range(2):
        with pytest.raises(SetupFailed, match=r"`cat ~/stamp; exit 3` exited with 3") as failure:
            stamp(project, setup("cat ~/stamp; exit 3", "echo never"))
        outputs.add(failure.value.output)
    assert len(outputs) == 2 and "never" not in outputs.pop()


@only("overlay")
def test_a_tree_is_not_blamed_for_a_failure_of_setup_on_the_base(project):
    project.commit({"src/a": "the base's"})
    with pytest.raises(SetupFailed) as failure:
        stamp(project, setup("cat src/a; exit 3"), {"src/a": "the tree's"})
    assert "the tree's" in failure.value.output


@only("overlay", "unsandboxed")
def test_a_setup_that_takes_too_long_says_so(project):
    project.commit({"a": ""})
    with pytest.raises(SetupFailed, match=r"did not finish in 0\.2 seconds"):
        stamp(project, setup("sleep 600", timeout=0.2))


@only("overlay")
def test_the_environments_key_follows_the_dependencies(project):
    tree, bumped = project.commit({"deps.lock": "1"}), project.tree({"deps.lock": "2"})
    key = project.workspaces.environment_key
    assert len({key(tree, None), key(tree, setup()), key(bumped, setup()), key(tree, setup("more"))}) == 4
    with project.another_run():
        assert project.workspaces.environment_key(tree, setup()) == key(tree, setup())
