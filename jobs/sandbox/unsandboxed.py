"""Commands with no isolation. They still get a minimal environment and limits, and nothing outlives them."""

import hashlib
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from jobs.sandbox.command import Command, execute
from jobs.sandbox.disk import Disk
from jobs.sandbox.sandbox import Sandbox
from jobs.sandbox.toolchains import PYTHON
from jobs.sandbox.workspace import Completed

_WARDEN = Path(__file__).with_name("programs") / "warden.py"


class Unsandboxed(Sandbox):
    def places(self, disk: Disk) -> tuple[Path, Path]:
        # By way of a short link, since a Unix socket's path may have only about 100 characters.
        return disk.top, Path(f"/tmp/trueloop-{hashlib.sha256(bytes(disk.folder)).hexdigest()[:12]}")

    def run(self, disk: Disk, command: Command) -> Completed:
        theirs, ours = os.pipe()
        with os.fdopen(theirs, "rb"), os.fdopen(ours, "wb") as lifeline:
            link = [str(disk.tmp), str(self.places(disk)[1])]
            argv = [*PYTHON, str(_WARDEN), str(theirs), *link, *command.limited(self.limits, count_processes=False)]
            return execute(argv, command.env, command, _Warden(lifeline), [theirs])


class _Warden:
    def __init__(self, lifeline: BinaryIO) -> None:
        self._lifeline = lifeline

    def excess(self) -> None:
        return None

    def end(self, process: "subprocess.Popen[bytes]") -> None:
        self._lifeline.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
