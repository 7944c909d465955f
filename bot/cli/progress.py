"""Print a local run's events as they happen."""

import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import click

from bot.cli.terminal import printable
from bot.publish.narration import describe_event
from bot.publish.wording import describe_step
from jobs.loop.events import Event, Prepared, Ticked
from jobs.loop.kinds import SliceRun
from jobs.loop.policy import next_step
from jobs.loop.state import State
from jobs.sandbox.progress import Progress

if TYPE_CHECKING:  # Rich is slow to import, and only a terminal needs it
    from rich.status import Status

LINE_SECONDS = 60  # between lines about commands that have been told of, where there is no spinner


class ProgressPrinter:
    """Writes a line for each event to standard error, with a spinner if that is a terminal."""

    def __init__(self, run: str, new_input_ids: set[str]) -> None:
        self._run = run
        self._new_input_ids = new_input_ids
        self._events_shown: dict[str, int] = {}  # by run: each slice is one
        self._lock = threading.Lock()  # slices report from their own threads
        self._spinner: Status | None = None
        self._activity = "starting"
        self._told_at: dict[str, float] = {}  # by title

    def __enter__(self) -> Self:
        click.echo(f"run {self._run}", err=True)
        if sys.stderr.isatty():
            from rich.console import Console

            self._spinner = Console(stderr=True, markup=False, highlight=False).status(self._activity)
            self._spinner.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._spinner:
            self._spinner.stop()

    def show(self, state: State, events: Sequence[Event]) -> None:
        """Print those of a run's events that are new, and put its next step beside the spinner."""
        slice_name = state.kind.name if isinstance(state.kind, SliceRun) else None
        with self._lock:
            for event in self._take_new(state, events):
                self._print_event(event, slice_name)
            if self._spinner and (step := next_step(state)):
                activity = describe_step(step)
                self._activity = f"{slice_name} {activity}" if slice_name else activity
                self._update_spinner(self._activity)

    def show_command(self, progress: Progress) -> None:
        """Tell of a command that is taking long: beside the spinner, or else in a line now and then."""
        text = printable(": ".join(filter(None, (progress.summary, progress.last_line))))
        with self._lock:
            if progress.is_over:
                self._update_spinner(self._activity)
            elif self._spinner:
                self._update_spinner(text)
            elif self._deserves_a_line(progress):
                self._told_at[progress.title] = time.monotonic()
                click.echo(f"… {text}", err=True)

    def _deserves_a_line(self, progress: Progress) -> bool:
        """Tell of a command once, and again only to end a silence: a check runs often, on several trees at once."""
        return progress.title not in self._told_at or time.monotonic() - max(self._told_at.values()) >= LINE_SECONDS

    def _update_spinner(self, text: str) -> None:
        if self._spinner:
            from rich.text import Text

            self._spinner.update(Text(text))

    def _take_new(self, state: State, events: Sequence[Event]) -> Sequence[Event]:
        """Return the events that are yet to be shown. What a resumed run already held is not shown."""
        started_now = state.start.id in self._new_input_ids
        first = self._events_shown.get(state.run, 0 if started_now else len(events))
        self._events_shown[state.run] = len(events)
        return events[first:]

    def _print_event(self, event: Event, slice_name: str | None) -> None:
        if slice_name and isinstance(event, Prepared):
            return  # its parent has said the same
        prefix = f"[{slice_name}] " if slice_name else ""
        if not isinstance(event, Ticked):
            prefix += "→ "
        for line in describe_event(event):
            if self._spinner:
                self._spinner.console.print(printable(prefix + line))
            else:
                click.echo(printable(prefix + line), err=True)
