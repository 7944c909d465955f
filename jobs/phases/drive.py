"""Drive a run: fold the ledger, ask the policy for a step, do it, append its events, push; and again."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import partial

from jobs.errors import Cancelled, Outage, UserError
from jobs.git.remote import PushRefused, StalePush, WorkflowRefused
from jobs.ledger.ledger import RUNS, Ledger, read_runs
from jobs.ledger.rewriting import drop_work, runs_with_spent_work
from jobs.loop import policy
from jobs.loop.events import (
    Claimed,
    CommitsMerged,
    Delivered,
    Ended,
    Event,
    InputReceived,
    Interrupted,
    Removal,
    TurnRejected,
)
from jobs.loop.fold import apply, fold
from jobs.loop.inputs import Input, Restart, Start, Stop
from jobs.loop.kinds import SliceRun
from jobs.loop.records import Caps
from jobs.loop.state import State
from jobs.loop.steps import End, NextStep, Step
from jobs.loop.usage import Usage
from jobs.object_ids import CommitId, TreeId
from jobs.phases.context import RunContext
from jobs.phases.deliver import end
from jobs.phases.failed_push import push_when_there_is_room, without_work
from jobs.phases.host import Host
from jobs.phases.merge_commits import end_for_lost_base, merge_pushes
from jobs.phases.perform import perform
from jobs.phases.refused_workflows import fetch_persons_work, kept_without_workflows, without_kept_commit
from jobs.phases.run_log import LogEntry
from jobs.phases.slices import stop_slices
from jobs.phases.spending import unrecorded_spending

POLL_SECONDS = 0.25

# These do no I/O worth saving, so their events ride with the next push.
_INSTANT_STEPS = (Step.ANNOUNCE, Step.TICK, Step.CUT, Step.ASSIGN, Step.REVEAL, Step.JOIN)
_DELIVERY_STEPS = (Step.DRAFT, Step.KEEP, Step.DELIVER)


def drive(run_id: str, host: Host) -> State | None:
    """Take steps until the run has ended or awaits its slices. With nothing to do, nothing is written."""
    tip = host.remote.fetch(RUNS + run_id).get(RUNS + run_id)
    ledger = Ledger(host.remote, run_id, tip)
    opening: list[Event] = []
    if not tip:
        start = next((each for each in host.post.inbox(run_id) if isinstance(each, Start)), None)
        if not start:
            return None
        opening = [InputReceived(input=start)]
        if host.budget:
            host.budget.reset()

    state = fold(run_id, ledger.events or opening)
    if tip:
        host.changed(state, ledger.events)
        fetch_persons_work(host.remote, state, tip)
    with ExitStack() as resources:
        run = RunContext(host, state, resources)
        _Driver(run, ledger, opening).drive()
    return run.state


class _Driver:
    """The one writer of a run's ledger."""

    def __init__(self, run: RunContext, ledger: Ledger, unpushed: list[Event]) -> None:
        self.run = run
        self.host = run.host
        self.state = run.state
        self.ledger = ledger
        self.unpushed = unpushed  # already in the state
        self.claimed = False
        self.was_refused = False
        self.reachable: set[str] = {*self._commits_needed([]), *self._trees_needed([])}  # from the ledger's ref

    def drive(self) -> None:
        self._read_inbox()
        self._merge_pushes()
        while True:
            self._read_inbox()
            self._record(unrecorded_spending(self.run))
            step = policy.next_step(self.state)
            is_idle = step is None or not self._take(step)
            if is_idle and self._push():
                break
        self._drop_spent_work()
        self._tell_relatives()
        if self.claimed and (ending := self.state.ending):
            self._log(LogEntry(kind="ended", text=f"{ending.outcome} ({ending.reason})"))

    def _take(self, step: NextStep) -> bool:
        """Do the step, or what must come before it. Return False if there is nothing to do but wait."""
        if not self.claimed and step is not Step.AWAIT:
            self._claim()
            return True
        if isinstance(step, End) or step in _INSTANT_STEPS:
            self._record(perform(self.run, self._with_known_cause(step)))
            return True

        if not self._push() or (step in _DELIVERY_STEPS and self._merge_pushes()):
            return True
        with self._interruptible():
            events = perform(self.run, step)
        if events and isinstance(events[0], Delivered):
            self._deliver(events, events[0].head)
        else:
            self._record(events)

        if self.host.cancel.is_set():
            if any(map(_is_finished_or_paid_for, events)):
                self._push()
            raise Cancelled
        return bool(events) or step is not Step.AWAIT

    def _with_known_cause(self, step: NextStep) -> NextStep:
        """Blame no dying worker if the last one lived to say what was wrong."""
        if isinstance(step, End) and step.reason == "crashes" and self.host.last_failure:
            return End("trouble", f"The same step failed several times in a row. {self.host.last_failure}")
        return step

    def _claim(self) -> None:
        settings = self.host.settings
        caps = Caps(
            dollars=settings.run_budget,
            tokens=settings.run_tokens,
            turns=settings.run_turns,
            minutes=settings.run_minutes,
        )
        self._record([Claimed(caps=caps)])
        self.claimed = True
        self._log(LogEntry(kind="began"))

    def _log(self, entry: LogEntry) -> None:
        if not isinstance(self.state.kind, SliceRun):  # the log is its parent's
            self.run.log.append(entry)

    def _read_inbox(self) -> None:
        for received in self._unread():
            if isinstance(received, Restart):
                self._merge_pushes()  # what a restart may throw away depends on whether people have pushed
                stop_slices(self.run)
            self._record([InputReceived(input=received)])

    def _unread(self) -> list[Input]:
        return [each for each in self.host.post.inbox(self.state.run) if each.id not in self.state.dialogue.receipts]

    def _merge_pushes(self) -> bool:
        """Take in what people have pushed to the branch or off the base. Return whether anything was recorded."""
        found = False
        while event := self._next_push():
            self._record([event])
            found = True
            if isinstance(event, Ended) or self.was_refused:
                break
        return found

    def _next_push(self) -> Event | None:
        state = self.state
        try:
            return merge_pushes(self.run)
        except Outage:
            raise
        except UserError as error:
            detail = f"What was pushed to {state.branch} cannot be taken in. {error}"
            already_told = state.ending and state.ending.by_a_push and not policy.next_step(state)
            return None if already_told else Ended(reason="trouble", detail=detail, by_a_push=True)

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Interrupt the step if a person stops the run, or the worker must give it up."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(POLL_SECONDS):
                if self.host.cancel.is_set() or self._is_told_to_stop():
                    self.run.interrupt.set()
                    return

        if self.host.cancel.is_set():
            raise Cancelled
        self.run.interrupt.clear()
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _is_told_to_stop(self) -> bool:
        with suppress(Exception):  # an inbox that cannot be read now is read after the step
            return any(isinstance(each, Stop | Restart) for each in self._unread())
        return False

    def _record(self, events: Sequence[Event]) -> None:
        for event in events:
            self.unpushed += policy.record(self.state, event)
        if _removal_in(events):
            self._push()  # at once, since the state may now name a branch that is not yet there

    def _deliver(self, events: Sequence[Event], head: CommitId | None) -> None:
        """Move the branch and the ledger together or not at all. The state follows only if the push succeeds."""
        if self._unread():
            return  # a person has spoken since the verdict
        trial = deepcopy(self.state)
        recorded = [each for event in events for each in policy.record(trial, event)]
        try:
            self._append(recorded, {f"refs/heads/{self.state.branch}": head} if head else {})
        except StalePush:
            if not self._merge_pushes():
                raise
        except PushRefused as refusal:
            if not (isinstance(refusal, WorkflowRefused) and self._catch_up()):
                detail = f"The push to {self.state.branch} was refused. {refusal}"
                self._record([end(self.run, End("trouble", detail))])
        else:
            for event in recorded:
                apply(self.state, event)
            self.host.changed(self.state, self.ledger.events)

    def _catch_up(self) -> bool:
        """Bring in the base. Return whether it had moved."""
        before = self.state.git.base
        self._record(perform(self.run, Step.UPDATE))
        return self.state.git.base != before

    def _push(self, *, hide_workflows: bool = False) -> bool:
        """Push what has been recorded. Return False if it was refused, and the run has gone back to end without it."""
        if not self.unpushed:
            return True
        try:
            append = partial(self._append, self.unpushed, {}, hide_workflows=hide_workflows)
            push_when_there_is_room(append, self.unpushed, self.host.cancel)
        except PushRefused as refusal:
            if isinstance(refusal, WorkflowRefused) and not hide_workflows:
                self.unpushed = without_kept_commit(self.unpushed)
                self.state = self.run.state = fold(self.state.run, [*self.ledger.events, *self.unpushed])
                return self._push(hide_workflows=True)
            if (removal := _removal_in(self.unpushed)) and removal.replaced and not self.was_refused:
                self._give_up_rebase(refusal)
                return False
            facts = None if removal else without_work(self.unpushed, refusal)
            if not facts or self.was_refused or not self.ledger.events:
                raise
            self.was_refused = True
            self.state = self.run.state = fold(self.state.run, self.ledger.events)
            self.unpushed = []
            self._record(facts)
            return False
        self.unpushed = []
        self.host.changed(self.state, self.ledger.events)
        return True

    def _give_up_rebase(self, refusal: PushRefused) -> None:
        """Go back to before the branch was rebased, and end: it must not stay green with what people removed."""
        earlier = [event for event in self.unpushed if isinstance(event, Claimed | InputReceived)]
        self.was_refused = True
        self.state = self.run.state = fold(self.state.run, self.ledger.events)
        self.unpushed = []
        self._record(earlier)
        detail = (
            f"Commits were force-pushed off the base, and {self.state.branch} still holds them. "
            f"Allow force-pushes to it, or delete it. {refusal}"
        )
        self._record(list(filter(None, [end_for_lost_base(self.state, detail)])))

    def _append(self, events: Sequence[Event], branches: dict[str, CommitId], *, hide_workflows: bool = False) -> None:
        """Push the events, with every object that another worker would need in order to go on."""
        replacing = None
        if removal := _removal_in(events):
            self.reachable.clear()
            ref = f"refs/heads/{self.state.branch}"
            replacing = {ref: removal.replaced} if removal.replaced else {}
            branches = {ref: removal.head} if removal.replaced and removal.head else {}
        commits = sorted(self._commits_needed(events) - self.reachable)
        trees = sorted(self._trees_needed(events) - self.reachable)
        if hide_workflows:
            keep = kept_without_workflows(self.run.repo, self.state, commits, trees)
        else:
            keep = [*commits, *self._wrap_in_commits(trees)]
        self.ledger.append(events, [*keep, *branches.values()], branches, replacing=replacing)
        self.reachable.update(commits, trees)

    def _commits_needed(self, events: Sequence[Event]) -> set[CommitId]:
        kept = [each.kept for each in (*events, _removal_in(events)) if isinstance(each, Ended | Removal)]
        return set(filter(None, [self.state.git.base, self.state.git.head, *kept]))

    def _trees_needed(self, events: Sequence[Event]) -> set[TreeId]:
        drafts = [event.tree for event in events if isinstance(event, TurnRejected | Interrupted)]
        current = [tree for _, tree in self.state.git.trees or ()]
        rival = self.state.code.rival
        rivals = [rival.tree, rival.as_written] if rival else []
        reviews = [event.review for event in events if isinstance(event, TurnRejected) and event.review]
        reviewed = [tree for review in reviews for _, tree in review.trees or ()]
        return set(filter(None, [*current, *drafts, *rivals, *reviewed]))

    def _wrap_in_commits(self, trees: Sequence[TreeId]) -> Iterator[CommitId]:
        """Commit each tree on top of the base and the branch, so that git sends only the differences."""
        git, repo = self.state.git, self.run.repo
        ancestors = list(filter(None, [git.base, git.head]))
        for tree in trees:
            if tree != repo.tree(self.run.base):
                yield repo.commit(tree, [] if tree == self.state.trees.held_out else ancestors, "Work\n")

    def _drop_spent_work(self) -> None:
        """Leave only the events in the ledgers, its own or its slices', whose work is no longer to be kept."""
        state, remote = self.state, self.host.remote
        if not (state.git.merged or state.git.had_removal):
            return
        slices = {run: fold(run, events) for run, events in read_runs(remote, f"{state.run}_*").items()}
        for run in runs_with_spent_work({state.run: state, **slices}):
            for ref, tip in remote.fetch(RUNS + run).items():
                drop_work(remote, ref, tip)

    def _tell_relatives(self) -> None:
        """Once the run has ended, wake its parent or stop its slices."""
        if not self.state.ending:
            return
        if isinstance(self.state.kind, SliceRun):
            self.host.post.send(self.state.kind.parent)
        else:
            stop_slices(self.run)


def _removal_in(events: Sequence[Event]) -> Removal | None:
    return next((event.removal for event in events if isinstance(event, CommitsMerged) and event.removal), None)


def _is_finished_or_paid_for(event: Event) -> bool:
    return event.turn is not None and (event.turn.usage != Usage() or not isinstance(event, Interrupted))
