"""Old tests that fail by bad luck while a turn's work is tried, outside verification."""

from dataclasses import replace

import pytest

from jobs.verify import runner
from tests.loop.terminal import CONVERGED, ended
from tests.loop.test_review import CODE, FREE_WHEN_EMPTY, PLAINER, finds
from tests.loop.test_review_edits import ONE_TEST, rewrites
from tests.support.story import (
    AGREES,
    FLAT,
    FREE,
    HIDDEN,
    PROJECT,
    RIGHT,
    SPECIFY,
    TESTS,
    VISIBLE,
    WRONG,
    claim,
    unit_tests,
)

OLD = "tests/test_luck.py"
BY_LUCK = unit_tests("import os", test_by_luck="assertNotIn('UNLUCKY', os.environ)")
BESIDE_IT = TESTS.but({OLD: BY_LUCK + "\n    def test_more(self):\n        self.assertTrue(os.sep)\n"})


def also_claims(kind, test, turn=TESTS, held_out=()):
    return turn.but(result={"dispositions": [*turn.result["dispositions"], claim([FLAT], kind, [test], held_out)]})


COVERED = also_claims("covered", f"{OLD}::test_by_luck")


class Luck:
    """Records each run of a check, and makes chosen ones unlucky."""

    def __init__(self, monkeypatch):
        self.runs, self._marks, self._tries = [], {}, iter(())
        execute = runner.execute

        def with_luck(check, workspace, repo, tree, config):
            self.runs.append((tree, check.command))
            is_chosen = all(text in (repo.text(tree, path) or "") for path, text in self._marks.items())
            env = (("UNLUCKY", "1"),) if is_chosen and next(self._tries, False) else ()
            return execute(replace(check, env=check.env + env), workspace, repo, tree, config)

        monkeypatch.setattr(runner, "execute", with_luck)

    def runs_out(self, marks, tries=(True,)):
        """Choose the first runs on trees whose files hold these texts."""
        self._marks, self._tries = marks, iter(tries)

    @property
    def repeats(self):
        return len(self.runs) - len(set(self.runs))


@pytest.fixture
def luck(terminal, monkeypatch):
    terminal.commit({OLD: BY_LUCK})
    return Luck(monkeypatch)


STUBS = {CODE: "return None"}


@pytest.mark.parametrize("tester", [BESIDE_IT, COVERED], ids=["unclaimed", "covering"])
def test_propagate_is_not_blamed_for_an_old_test_that_fails_once(terminal, luck, tester):
    luck.runs_out(STUBS)

    report = terminal.runs(SPECIFY, tester, RIGHT, AGREES)

    assert (ended(report), terminal.problems, luck.repeats) == (CONVERGED, "", 1)


def test_nothing_is_run_again_when_only_new_and_updated_tests_are_red(terminal, luck):
    updated = unit_tests("from shop.shipping import shipping", test_by_luck="assertEqual(shipping(1), 499)")
    changed = [{"file": OLD, "because": "Shipping", "how": "It now checks the fee."}]
    tester = also_claims("new", f"{OLD}::test_by_luck", held_out=[f"{HIDDEN}::test_just_below"])

    report = terminal.runs(SPECIFY, tester.but({OLD: updated}, {"changed_tests": changed}), RIGHT, AGREES)

    assert (ended(report), terminal.problems, luck.repeats) == (CONVERGED, "", 0)


def test_propagate_is_sent_back_for_an_old_test_that_it_breaks(terminal, luck):
    prices = "tests/test_prices.py"
    breaks_it = TESTS.but(
        {"shop/prices.py": "def total(prices):\n    return 0\n", prices: PROJECT[prices] + "# Old.\n"}
    )

    terminal.runs(SPECIFY, breaks_it)

    assert "test_total_adds_up fails, and is in no disposition" in terminal.problems


@pytest.mark.parametrize("is_red", ["in", "not in"], ids=["red at first", "red when run again"])
def test_a_new_test_that_is_only_sometimes_red_is_not_red_however_often_it_is_handed_in(terminal, luck, is_red):
    by_luck = (
        f"\n    def test_moody(self):\n        import os\n        self.assertFalse('UNLUCKY' {is_red} os.environ)\n"
    )
    moody = claim([FREE], "new", [f"{VISIBLE}::test_moody"], [f"{HIDDEN}::test_at_the_threshold"])
    dispositions = [*TESTS.result["dispositions"], moody]
    tester = BESIDE_IT.but({VISIBLE: TESTS.files[VISIBLE] + by_luck}, {"dispositions": dispositions})
    luck.runs_out(STUBS, tries=(True, False, True))

    report = terminal.runs(SPECIFY, tester, tester, tester)

    assert ended(report) == ("failed", "rejected")
    assert terminal.problems.count("test_moody fails only sometimes") >= 2
    assert "test_by_luck" not in terminal.problems


def test_an_old_test_that_fails_once_is_not_propagates_red(terminal, luck):
    luck.runs_out(STUBS)

    terminal.runs(SPECIFY, also_claims("new", f"{OLD}::test_by_luck", held_out=[f"{HIDDEN}::test_just_below"]))

    assert "test_by_luck already passes against the stubs" in terminal.problems


def test_an_implementation_is_not_set_aside_for_an_old_test_that_fails_once(terminal, luck, two_implementers):
    luck.runs_out(PLAINER.files)

    report = terminal.runs(SPECIFY, COVERED, WRONG, PLAINER, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, PLAINER.files[CODE].strip())


def test_an_old_test_that_fails_once_reproduces_no_bug(terminal, luck):
    names_it = finds("code-bug", files={OLD: BESIDE_IT.files[OLD]}, test={"file": OLD, "name": "test_by_luck"})
    luck.runs_out({OLD: "test_more"})

    terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, names_it, AGREES)

    assert "test_by_luck already passes against the code" in terminal.problems


def test_weeds_rewritten_tests_are_kept_though_an_old_test_fails_once(terminal, luck):
    luck.runs_out(STUBS | {VISIBLE: ONE_TEST})

    report = terminal.runs(SPECIFY, COVERED, RIGHT, rewrites({VISIBLE: ONE_TEST}))

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, ONE_TEST.strip())
