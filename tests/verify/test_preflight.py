"""What is found out about the base before the first turn."""

import pytest

from jobs.config.run_config import Check, ReportFile, RunConfig
from jobs.config.setup import Setup
from jobs.environment.setup import run_setup
from tests.verify.stacks import PARSE, PARSER, PYTHON

PYTEST = Check("tests", "pytest -q --junitxml=r.xml", runs_tests=True, report=ReportFile("junit", "r.xml"))


def preflight(project, files, *checks, **config):
    return project.begin(files, RunConfig(checks=checks, **config)).verifier.preflight(project.base)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (Check("c", "no-such-runner"), "cannot be run"),
        (Check("c", ("no-such-runner", "-q")), "cannot be run"),
        (Check("c", "python -m no_such_runner"), "cannot be run"),
        (Check("c", "sleep 60", timeout=0.1), "did not finish"),
        (Check("c", "test -f a", report=ReportFile("junit", "r.xml")), "no readable report"),
    ],
)
def test_a_check_that_cannot_work_is_a_problem(shared, check, cause):
    assert cause in preflight(shared, {"a": ""}, check).problem


def test_setup_that_fails_is_a_problem(shared):
    found = preflight(shared, {"a": ""}, Check("c", "test -f a"), setup=Setup(("echo no lock file; false",), ()))
    assert "Setup fails" in found.problem and "no lock file" in found.problem


@pytest.fixture
def installs(monkeypatch):
    """The trees on which setup was started."""
    started = []

    def run_and_record(workspace, *arguments, **options):
        started.append(workspace.tree)
        run_setup(workspace, *arguments, **options)

    monkeypatch.setattr("jobs.environment.installs.run_setup", run_and_record)
    return started


@pytest.mark.parametrize("command", ["false", "cat sums/__init__.py"])
def test_an_install_is_started_once_though_it_fails_or_reads_some_source(project, installs, command):
    files = {
        "sums/__init__.py": "",
        "sums/one.py": "ONE = 1\n",
        "test_sums.py": "import sums.one\ndef test_it(): ...\n",
    }
    found = preflight(project, files, PYTEST, Check("lint", "test -d sums"), setup=Setup((command,), ()))
    assert (len(installs), bool(found.problem), found.notes) == (1, command == "false", ())


def test_tests_that_use_only_what_setup_read_are_not_taken_for_tests_of_another_copy(project):
    files = {"sums.py": "ONE = 1\n", "unused.py": "", "test_sums.py": "import sums\ndef test_it(): ...\n"}
    found = preflight(project, files, PYTEST, setup=Setup(("cat sums.py",), ()))
    assert (found.problem, found.notes) == (None, ())


def test_placeholders_can_verify_nothing(shared):
    found = preflight(shared, {"a": ""}, Check("c", "true"), Check("e2e", "no-such-runner", quarantined=True))
    assert not found.problem and "no real check" in found.unverifiable


def test_what_is_red_skipped_or_offline_is_reported(project):
    more = "import pytest\n@pytest.mark.skip\ndef test_later(): ...\n"
    more += "def test_api(): raise OSError('Network is unreachable')\n"
    found = preflight(project, PYTHON | {PARSE: PARSER, "tests/test_more.py": more}, PYTEST)
    assert not found.problem and not found.unverifiable
    assert [violation.name for violation in found.red] == ["test_api"]
    assert [word for word in ("skips 1", "network") if word not in " ".join(found.notes)] == []


def test_a_later_run_reuses_the_baselines_results(project):
    assert not preflight(project, {"a": ""}, Check("c", "test -f a")).checks[0].reused
    assert project.anew().verifier.preflight(project.base).checks[0].reused


def test_tests_of_some_other_copy_are_a_problem(project):
    files = {"src/sums.py": "ONE = 1\n", "tests/test_sums.py": "import sums\ndef test_one(): assert sums.ONE\n"}
    copy = Setup(("mkdir ~/old && echo 'ONE = 1' > ~/old/sums.py",), ())
    check = Check("tests", f"PYTHONPATH=~/old {PYTEST.command}", runs_tests=True, report=PYTEST.report)
    assert "import `sums` from somewhere other" in preflight(project, files, check, setup=copy).problem


def test_a_new_project_whose_test_touches_no_source_is_not_refused(project):
    found = preflight(project, {"app/__init__.py": "", "tests/test_smoke.py": "def test_smoke(): ...\n"}, PYTEST)
    assert not found.problem and not found.unverifiable
    assert "source broken" in found.notes[0]
