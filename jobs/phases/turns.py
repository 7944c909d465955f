"""Run one engine turn in a throw-away copy of a tree, and record what it cost however it ends."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from jobs.engines.choose import choose
from jobs.engines.protocol import Allowance, Engine, EngineError, Image, Turn, TurnCancelled
from jobs.environment.mirrors import with_public_addresses
from jobs.environment.network import connect_turn
from jobs.errors import Cancelled, UserError, is_full_disk
from jobs.git.snapshot import SnapshotRefused
from jobs.loop.endings import Reason
from jobs.loop.events import Event, Interrupted, TurnRecord, TurnRejected
from jobs.loop.kinds import SliceRun
from jobs.loop.steps import Phase
from jobs.loop.usage import Usage
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.phases.failures import TurnAborted, WorkRejected, interruption
from jobs.phases.render_prompt import render_prompt
from jobs.phases.results import Result
from jobs.phases.withhold import Withheld, with_withheld, withhold
from jobs.sandbox.disk_space import spare_room
from jobs.sandbox.workspace import Workspace
from jobs.text import plural

_PHASES_WITH_REGISTRIES = ("implement", "propagate", "merge")
_PHASES_WITH_CODE = ("implement", "merge")  # what these leave for a person to push is part of the work
_REASONS: dict[str, Reason] = {"limit": "engine_limit", "budget": "money", "unavailable": "engine_unavailable"}

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class TurnRequest(Generic[R]):
    """What a phase wants of an engine."""

    phase: Phase
    result: type[R]
    tree: TreeId
    values: Mapping[str, object] = field(default_factory=dict)  # for the prompt's template
    template: str | None = None  # by default, the phase's name
    keeps_files: bool = True
    resumes_drafts: bool = True  # go on from what the phase's last, unaccepted turn left
    runs_code: bool = True  # so the project's dependencies are installed first
    shows_goal: bool = True
    position: int = 0  # among turns that run side by side
    side_by_side: int = 1  # how many do, and so share the allowance


@dataclass(frozen=True)
class TurnOutput(Generic[R]):
    """What a turn returned, and the tree that it left."""

    result: R
    tree: TreeId
    record: TurnRecord | None = None  # what it cost


def run_turn(
    run: RunContext, request: TurnRequest[R], accept: Callable[[RunContext, TurnOutput[R]], list[Event]]
) -> list[Event]:
    """Run the turn, and have `accept` judge its output. Whatever goes wrong, the last event carries the turn's cost."""
    runner = _TurnRunner(run, request)
    earlier: list[Event] = []
    event: Event
    try:
        *earlier, event = accept(run, runner.take_turn())
    except WorkRejected as rejection:
        event = TurnRejected(
            phase=request.phase,
            problems=rejection.problems,
            tree=rejection.tree,
            no_red=rejection.no_red,
            unsourced_numbers=rejection.unsourced_numbers,
        )
    except Cancelled:
        if not runner.record:
            raise
        event = Interrupted()
    except Exception as error:
        if runner.record and is_full_disk(error):  # another try would pay for the turn again
            event = Interrupted(reason="trouble", detail=f"The disk is full, so the turn's work is lost. {error}")
        else:
            event = interruption(request.phase, error)
    if isinstance(event, TurnRejected):
        runner.log("error", "\n".join(["The work was sent back.", *event.problems]))
    return [
        *earlier,
        event.model_copy(
            update={"turn": runner.record, "withheld": runner.withheld, "notes": (*event.notes, *runner.notes)}
        ),
    ]


def engine_for(run: RunContext, phase: Phase) -> Engine:
    """Return the engine that the operator has chosen for a phase."""
    settings = run.host.settings
    return choose(settings.engine_for.get(phase) or settings.engine)


class _TurnRunner(Generic[R]):
    """One turn in progress. It keeps the cost and the notes, which matter even if the turn then raises."""

    def __init__(self, run: RunContext, request: TurnRequest[R]) -> None:
        self.run = run
        self.request = request
        self.record: TurnRecord | None = None
        self.notes: list[str] = []
        self.withheld: Withheld | None = None
        self.number = run.state.spending.turns + 1 + request.position
        self.slice = run.state.kind.name if isinstance(run.state.kind, SliceRun) else None
        self.log = run.log.for_turn(" ".join(filter(None, [self.slice, str(self.number), request.phase])))

    def take_turn(self) -> TurnOutput[R]:
        run, request = self.run, self.request
        state = run.state
        engine = engine_for(run, request.phase)
        try:
            self.notes += engine.check_ready()
        except UserError as error:
            raise TurnAborted("engine", str(error)) from None
        allowance = _allowance(run, request.side_by_side)
        draft = state.retries.drafts.get(request.phase) if request.resumes_drafts else None
        tree = draft or request.tree
        images = self._fetch_images(engine) if request.shows_goal else []
        prompt = self._prompt(has_draft=draft is not None, unseen_images=len(state.goal.images) - len(images))
        setup = run.config.setup if request.runs_code else None
        with run.workspaces.open_for_turn(self._as_shown(tree), parent=run.base, setup=setup) as workspace:
            if request.phase in _PHASES_WITH_REGISTRIES:
                connect_turn(workspace)
            turn = Turn(
                phase=request.phase,
                number=self.number,
                slice=self.slice,
                attempt=state.spending.attempts[request.phase] + 1 + request.position,
                prompt=prompt,
                result=request.result,
                workspace=workspace,
                allowance=allowance,
                images=images,
                budget=run.host.budget,
                log=self.log,
            )
            try:
                with spare_room(workspace.disk):
                    result = self._ask(engine, turn)
            except EngineError as error:
                raise _failure(run, error, self._snapshot(workspace, tree)) from None
            return TurnOutput(result, self._snapshot(workspace, tree) or tree, self.record)

    def _as_shown(self, tree: TreeId) -> TreeId:
        withheld = self.run.state.code.withheld if self.request.phase in _PHASES_WITH_CODE else ()
        return with_withheld(self.run.repo, tree, withheld)

    def _prompt(self, has_draft: bool, unseen_images: int) -> str:
        request = self.request
        rejections = self.run.state.retries.rejections_of(request.phase)
        return render_prompt(
            self.run,
            request.template or request.phase,
            phase=request.phase,
            show_goal=request.shows_goal,
            problems=rejections[-1].problems if rejections else (),
            has_draft=has_draft,
            unseen_images=unseen_images,
            **request.values,
        )

    def _ask(self, engine: Engine, turn: Turn) -> R:
        usage = Usage()
        self.log("prompt", turn.prompt)
        try:
            reply = engine.take(turn)
            usage = reply.usage
            self.log("result", reply.result.model_dump_json(indent=2, exclude_defaults=True) if reply.result else "{}")
        except (EngineError, TurnCancelled) as error:
            self.log("error", str(error) if isinstance(error, EngineError) else "The turn was stopped.")
            usage = error.usage
            raise
        finally:
            kind = engine.name.partition(":")[0]
            name = kind if kind in ("command", "replay") else engine.name  # the rest of those is a path on the worker
            size = len(turn.prompt.encode(errors="replace"))
            self.record = TurnRecord(phase=turn.phase, engine=name, prompt_bytes=size, usage=usage)
            if turn.budget and not engine.is_metered:
                turn.budget.spend(usage)
        return reply.result if isinstance(reply.result, self.request.result) else self.request.result()

    def _snapshot(self, workspace: Workspace, before: TreeId) -> TreeId | None:
        """Store the turn's files, less what only a person can push: GitHub would refuse it, or store it wrongly."""
        if not self.request.keeps_files:
            return None
        try:
            after = workspace.snapshot()
        except SnapshotRefused as refusal:
            raise WorkRejected([f"Your changes could not be stored, and were dropped: {refusal}"]) from None
        after, leaking = with_public_addresses(self.run.repo, before, after, workspace.sandbox.registries)
        if leaking:
            raise WorkRejected([f"Your changes were dropped: {path} names this worker's mirror." for path in leaking])
        if self.request.phase in _PHASES_WITH_CODE:
            pushable, self.withheld = withhold(self.run.repo, before, after, self.run.state.code.withheld)
        else:
            pushable, dropped = withhold(self.run.repo, before, after, ())
            self.notes += [f"An edit to {file.path} in the {self.request.phase} turn was left out." for file in dropped]
        return pushable

    def _fetch_images(self, engine: Engine) -> Sequence[Image]:
        addresses = self.run.state.goal.images
        fetch = self.run.host.image
        images = list(filter(None, map(fetch, addresses))) if fetch and engine.sees_images else []
        if len(images) < len(addresses):
            why = "could not be fetched" if engine.sees_images else "this model cannot see"
            self.notes.append(f"Not seen: {plural(len(addresses) - len(images), 'image')} in the issue, which {why}.")
        return images


def _allowance(run: RunContext, shares: int) -> Allowance:
    """Work out what this turn may spend: the less of what the run and the day have left."""
    dollars, tokens = run.state.unspent
    if min(dollars, tokens) <= 0:
        raise TurnAborted("money", "The run's budget is spent.")
    if run.host.budget:
        dollars_today, tokens_today = run.host.budget.left()
        if min(dollars_today, tokens_today) <= 0:
            raise TurnAborted("daily_money", "The budget for today is spent.")
        dollars = min(dollars, dollars_today)
        tokens = min(tokens, tokens_today)
    return Allowance(dollars / shares, max(1, tokens // shares), run.host.settings.turn_minutes * 60)


def _failure(run: RunContext, error: EngineError, tree: TreeId | None) -> Exception:
    """Translate an engine's error: a malformed result is asked for again, and anything else ends the run."""
    if error.kind == "malformed":
        return WorkRejected([str(error)], tree)
    if error.kind == "budget" and _day_has_less_left(run, error.usage):
        return TurnAborted("daily_money", str(error), tree)
    return TurnAborted(_REASONS.get(error.kind, "engine"), str(error), tree)


def _day_has_less_left(run: RunContext, just_spent: Usage) -> bool:
    """Whether it was the day's cap, rather than the run's, that ended a turn."""
    if not run.host.budget:
        return False
    dollars, tokens = run.state.unspent
    dollars_today, tokens_today = run.host.budget.left()
    is_lower = dollars_today < dollars - just_spent.dollars or tokens_today < tokens - just_spent.unpriced_tokens
    return is_lower or min(dollars_today, tokens_today) <= 0
