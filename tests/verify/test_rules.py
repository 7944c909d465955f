"""The rules of a verdict, from evidence to status. Nothing is run."""

import random

import pytest

from jobs.config.files import Files
from jobs.config.run_config import Check, Metric, ReportFile, RunConfig
from jobs.git.repo import TreeEntry
from jobs.loop.cases import TestRef
from jobs.loop.verdict import Case, Violation
from jobs.verify import judge as judge_module
from jobs.verify import rules
from jobs.verify.assessment import Evidence
from jobs.verify.digest import digest
from jobs.verify.inventory import Inventory, missing_tests_violation
from jobs.verify.judge import judge
from jobs.verify.outcome import new_outcome
from jobs.verify.preexisting_failures import excuses_for
from jobs.verify.request import VerifyRequest

TESTS = Check("tests", "pytest", report=ReportFile("junit", "r.xml"))
SIZE = Check("size", "wc -c < a", metric=Metric("lower_is_better"))
LINT = Check("lint", "ruff check")
TEST_FILES = {"t.py": "def test_a(): ...\ndef test_b(): ...\n"}


def ran(check, status="passed", *, value=None, report_error=None, **tests):
    """An outcome. The other keywords are tests' names, each with its status."""
    cases = tuple(Case(check=check.name, file="t.py", name=name, status=each) for name, each in tests.items())
    fields = {"cases": cases if check.report and not report_error else None, "report_error": report_error}
    return {
        check.name: new_outcome(check, "tree", status).with_result(exit_code=0, value=value).model_copy(update=fields)
    }


GREEN = ran(TESTS, test_a="passed")


def verdict_of(checks=(TESTS,), delivered=GREEN, baseline=GREEN, reference_run=None, required=(), **evidence):
    request = VerifyRequest(baseline="base", reference_tree="base", origin="base", candidate="tree", required=required)
    seen = Evidence(
        tree="tree",
        checks=checks,
        delivered=delivered,
        reference_run=reference_run or {},
        baseline=baseline,
        inventory=Inventory(Files(TEST_FILES, TEST_FILES.get), is_test=lambda path: True, released=()),
        **{"violations": (), **evidence},
    )
    return judge(RunConfig(checks=checks), request, seen)


PLACEHOLDER = Check("smoke", "true")
UNREADABLE = ran(TESTS, "failed", report_error="cut short")
ONLY_SKIPS = ran(TESTS, test_a="skipped")
BROKEN_RULES = [
    (rules.guards_must_agree, "failed", {"violations": [Violation(guard="protect", name="a", message="No.")]}),
    (rules.guards_must_agree, "inconclusive", {"guard_error": "too large"}),
    (rules.metrics_need_a_value_to_beat, "inconclusive", {"checks": (SIZE,), "delivered": ran(SIZE, value=1)}),
    (rules.generated_tests_must_pass, "failed", {"required": [TestRef(file="t.py", name="test_new")]}),
    (rules.reports_must_be_readable, "inconclusive", {"delivered": UNREADABLE}),
    (rules.a_real_check_must_apply, "inconclusive", {"checks": (PLACEHOLDER,), "delivered": ran(PLACEHOLDER)}),
    (rules.a_test_must_pass, "inconclusive", {"delivered": ONLY_SKIPS, "baseline": ONLY_SKIPS}),
    (rules.real_checks_must_run, "inconclusive", {"checks": (LINT,), "delivered": ran(LINT, "skipped")}),
    (rules.old_tests_must_still_run, "failed", {"baseline": ran(TESTS, test_a="passed", test_b="passed")}),
    (rules.old_tests_must_still_run, "failed", {"reference_run": GREEN, "delivered": ran(TESTS, test_b="passed")}),
    (rules.old_tests_must_still_run, "inconclusive", {"baseline": UNREADABLE}),
]


@pytest.mark.parametrize(("rule", "status", "evidence"), BROKEN_RULES)
def test_each_rule_alone_stands_between_its_fault_and_a_green(monkeypatch, rule, status, evidence):
    assert verdict_of(**evidence).status == status

    monkeypatch.setattr(judge_module, "RULES", [other for other in rules.RULES if other is not rule])
    assert verdict_of(**evidence).status == "passed"


def test_a_failure_outranks_a_doubt():
    verdict = verdict_of(delivered=ran(TESTS, "failed", test_a="failed"), guard_error="too large")
    assert verdict.status == "failed" and not verdict.reason


def test_a_green_means_that_every_old_test_passed_in_both_runs():
    chance = random.Random(3)

    def outcome():
        tests = {name: chance.choice(["passed"] * 5 + ["failed", "skipped"]) for name in ("test_a", "test_b")}
        tests = {name: status for name, status in tests.items() if chance.random() < 0.9}
        return ran(TESTS, "failed" if "failed" in tests.values() else "passed", **tests)

    def names(outcomes, *statuses):
        return {case.name for case in outcomes["tests"].cases if case.status in statuses}

    trials = [{"baseline": outcome(), "delivered": outcome(), "reference_run": outcome()} for _ in range(500)]
    greens = [trial for trial in trials if verdict_of(**trial).status == "passed"]
    assert len(greens) > 20
    for trial in greens:
        old_tests = names(trial["baseline"], "passed", "failed")
        assert old_tests <= names(trial["delivered"], "passed") & names(trial["reference_run"], "passed")


def test_the_tokens_that_ledgers_store_do_not_change():
    excuses = excuses_for([*ran(TESTS, "failed", test_a="failed").values(), *ran(LINT, "failed").values()])
    violations = [*excuses, missing_tests_violation("tests", ["t.py::test_a (did not run)"])]
    assert [violation.token for violation in violations] == [
        "already-red:28736c4dfc98:3e24a2dee4f6d242",
        "already-red:164b35e7d8a7",
        "inventory:ace06fa938ff7f37e8c0675534670c99",
    ]


def test_the_tokens_that_name_a_files_content_do_not_change():
    entry = TreeEntry("100644", "a" * 40)
    assert [digest("é.py", entry), digest([("a.py", entry), ("b.py", None)])] == [
        "a0120d6137cfad85e07a377f8cd2d0e9",
        "7a0ee89de1cbeb452a52e9245c03c613",
    ]


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        ({"test_b[old]": "skipped", "test_b[new]": "passed"}, "passed"),
        ({"test_b[old]": "passed", "test_b[new]": "skipped"}, "failed"),
        ({"test_b[old]": "failed", "test_b[new]": "passed"}, "failed"),
        ({"test_b[old]": "skipped"}, "failed"),
    ],
)
def test_a_generated_row_must_pass_though_its_table_has_one_that_was_always_skipped(rows, status):
    before = ran(TESTS, test_a="passed", **{"test_b[old]": "skipped"})
    required = [TestRef(file="t.py", name="test_b")]

    verdict = verdict_of(baseline=before, delivered=ran(TESTS, test_a="passed", **rows), required=required)

    assert verdict.status == status
