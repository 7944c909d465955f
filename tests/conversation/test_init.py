"""`/trueloop init`: an engine proposes the configuration, Trueloop tries it, and a person merges it."""

import os
import signal

from tests.conversation.stage import CONFIG, FIX, ISSUE, PULL, SLOW_FIX
from tests.support.story import Turn

POLICY = "auto_merge: true\nbudget: 1\n"
CHECKS = "checks: {tidy: test ! -e broken}\n"
BROKEN = {CONFIG: f"{POLICY}setup: echo No such package; exit 3\n{CHECKS}"}
WORKS = f"{POLICY}setup: test -f STORY\n{CHECKS}"


def proposes(text, **more):
    return Turn("init", files={CONFIG: text, **more})


def asked_to_init(story, *turns, words=""):
    s = story(*turns, files=BROKEN).label("trueloop:fix")
    s.says("No such package", "/trueloop init")
    s.maintainer.comment(ISSUE, f"/trueloop init {words}")
    return s


def test_a_failed_setup_is_mended_in_a_pull_request_that_a_person_merges_and_the_work_goes_on(story):
    still_red = proposes(WORKS.replace("test ! -e broken", "ls missing-folder"))
    loosened = proposes(WORKS.replace("budget: 1\n", ""))
    s = asked_to_init(story, still_red, loosened, proposes(WORKS, stray="x"), FIX, words="Ask for nothing new.")
    s.says("ready for review", "/trueloop retry")
    told = ("Ask for nothing new.", "Setup fails on the base", "missing-folder", "may set `budget`")
    assert all(said in s.prompts for said in told)
    pull = s.maintainer.pull(PULL)
    assert "test -f STORY" in pull["body"] and "| tidy | ✅ passed" in pull["body"] and "Closes" not in pull["body"]
    assert [file["filename"] for file in s.maintainer.files(PULL)] == [CONFIG]
    assert (s.verdict(), pull["state"], pull["draft"]) == ("success", "open", False)  # whatever `auto_merge` says

    s.maintainer.merge(PULL)
    s.maintainer.comment(ISSUE, "/trueloop retry")
    s.says("ready for review")
    assert s.maintainer.pull(PULL + 1)["head"]["ref"] == "trueloop/issue-1"


def test_a_proposal_that_never_works_opens_no_pull_request_and_start_goes_back_to_the_issue(story):
    s = asked_to_init(story, proposes("checks: ["), proposes(""), proposes(f"{POLICY}checks: {{tidy: echo fine}}"))
    s.says("No proposal", "no real check", "/trueloop start")
    assert s.maintainer.pulls() == [] and "is missing or empty" in s.prompts

    s.script.then(FIX)
    s.maintainer.commit("main", {CONFIG: CHECKS})
    s.maintainer.comment(ISSUE, "/trueloop start")
    s.says("ready for review")
    assert s.maintainer.pull(PULL)["head"]["ref"] == "trueloop/issue-1"


def test_the_budget_stops_it(story):
    s = asked_to_init(story, proposes("checks: [").but(dollars=1), proposes(WORKS))
    s.says("reached its budget")
    assert s.maintainer.pulls() == []


def test_it_goes_on_when_its_worker_is_killed(story):
    s = asked_to_init(story, proposes(WORKS).but(sh=SLOW_FIX.sh))
    os.kill(s.worker_of(s.held()), signal.SIGKILL)
    s.release()
    s.says("ready for review")
    assert s.maintainer.read(CONFIG, s.head) == WORKS


def test_it_waits_its_turn_while_the_issue_is_being_worked_on(story):
    s = story(SLOW_FIX, files={CONFIG: CHECKS}).label("trueloop:fix")
    s.held()
    s.maintainer.comment(ISSUE, "/trueloop init")
    s.playground.until(lambda: any("stop` first" in each["body"] for each in s.maintainer.comments(ISSUE)), "a reply")
    s.release()
    s.says("stop` first")
    s.says("ready for review")


def test_where_nothing_is_detected_it_is_offered_and_its_pull_request_takes_a_review_and_a_moved_base(story):
    first, second = "checks: {tidy: {run: test -f STORY, paths: [src/**]}}\n", CHECKS
    asks = Turn("interpret", {"comments": [{"id": "it", "kind": "implementation", "reply": "I will."}]})
    s = story(FIX, proposes(first), asks, proposes(second))
    s.in_a_clone("git rm -rq .github shop tests", "git commit -m Empty", "git push")
    s.label("trueloop:fix")
    s.says("Not verified", "/trueloop init")
    s.maintainer.comment(ISSUE, "/trueloop init")
    s.says("ready for review")
    branch = "trueloop/issue-1-2"
    number = next(pull["number"] for pull in s.maintainer.pulls() if pull["head"]["ref"] == branch)
    assert "| tidy | ✅ passed" in s.maintainer.pull(number)["body"]

    s.maintainer.comment(number, "@trueloop Look for a file called broken instead.")
    s.says("I will", on=number)
    s.says("ready for review", on=number)
    assert "called broken" in s.prompts.rpartition("# What a person asked for")[2]

    s.maintainer.commit("main", {"notes.txt": "Moved.\n"})
    s.maintainer.comment(number, "/trueloop update")
    s.says("ready for review", on=number)
    assert (s.verdict(s.maintainer.pull(number)["head"]["sha"]), s.maintainer.read(CONFIG, branch)) == (
        "success",
        second,
    )
    assert [file["filename"] for file in s.maintainer.files(number)] == [CONFIG]
