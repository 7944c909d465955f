"""Drive a run and its slices in one process, with threads in place of Redis and workers."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jobs.errors import Cancelled
from jobs.git.remote import LocalRemote
from jobs.loop.events import Event
from jobs.loop.inputs import Input
from jobs.loop.state import State
from jobs.phases.drive import drive
from jobs.phases.host import Host
from jobs.phases.run_log import remove_old_logs
from jobs.runs.local_budget import LocalBudget
from jobs.sandbox.progress import Progress
from jobs.settings import Settings

SLICES_AT_ONCE = 4

# The kernel may hand Ctrl-C to any thread, and Python acts on it only when the main one wakes.
_SIGNAL_SECONDS = 0.2


class LocalRunner:
    """Runs the loop for the command line, on a repository on this machine."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        changed: Callable[[State, Sequence[Event]], None],
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._folder = folder
        self._settings = settings
        self._changed = changed
        self._on_progress = on_progress
        self._inboxes: dict[str, list[Input]] = defaultdict(list)
        self._states: dict[str, State | None] = {}
        self._woken: set[str] = set()
        self._driven: set[str] = set()
        self._quiet = threading.Condition()
        self._cancel = threading.Event()
        self._failure: BaseException | None = None
        self._pool = ThreadPoolExecutor(SLICES_AT_ONCE + 1)

    def finish(self, run: str, *inputs: Input) -> State | None:
        """Send the inputs, and wait until neither the run nor any of its slices has anything to do."""
        remove_old_logs(self._settings)
        with self._pool:
            try:
                self.send(run, *inputs)
                with self._quiet:
                    while self._driven:
                        self._quiet.wait(_SIGNAL_SECONDS)
            finally:
                self._cancel.set()
        if self._failure:
            raise self._failure
        return self._states[run]

    def inbox(self, run: str) -> Sequence[Input]:
        with self._quiet:
            return list(self._inboxes[run])

    def send(self, run: str, *inputs: Input) -> None:
        with self._quiet:
            self._inboxes[run] += [item for item in inputs if item not in self._inboxes[run]]
            self._woken.add(run)
            if run not in self._driven and not self._cancel.is_set():
                self._driven.add(run)
                self._pool.submit(self._drive, run)

    def _drive(self, run: str) -> None:
        while self._take_wakeup(run):
            try:
                remote = LocalRemote(self._settings.data_dir, self._folder)
                budget = LocalBudget(self._settings, remote.cache.name, run)
                host = Host(
                    remote, self._settings, self, self._changed, self._cancel, budget, on_progress=self._on_progress
                )
                self._states[run] = drive(run, host)
            except (Exception, Cancelled) as error:
                self._failure = self._failure or error
                self._cancel.set()

    def _take_wakeup(self, run: str) -> bool:
        """Whether the run was sent something since it was last driven. If not, it stops counting as driven."""
        with self._quiet:
            wanted = run in self._woken and not self._cancel.is_set()
            self._woken.discard(run)
            if not wanted:
                self._driven.discard(run)
                self._quiet.notify_all()
            return wanted
