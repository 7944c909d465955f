"""Figures, and timing a whole process."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

TRUELOOP = str(Path(sys.executable).with_name("trueloop"))


@dataclass(frozen=True)
class Bench:
    """What a row is given."""

    folder: Path  # empty, and deleted afterwards
    downloads: Path  # kept
    repeats: int

    def environment(self, *path, **more):
        """Nothing of the caller's: no keys, no shims, and Python may keep its bytecode."""
        folders = os.pathsep.join(map(str, (*path, "/usr/bin", "/bin", "/usr/local/bin")))
        (home := self.folder / "home").mkdir(exist_ok=True)
        (home / ".gitconfig").write_text("[user]\nname = maintainer\nemail = maintainer@example.invalid\n")
        return {"PATH": folders, "HOME": str(home), "LANG": "C.UTF-8", **{k: str(v) for k, v in more.items()}}


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    samples: tuple[float, ...] = ()

    @classmethod
    def of(cls, what, samples, unit="s", **target):
        samples = tuple(samples)
        return cls(what, median(samples), unit, samples=samples, **target)

    @property
    def missed(self):
        return self.value > (self.at_most or self.value) or self.value < (self.at_least or self.value)

    def __str__(self):
        spread = f"{_short(min(self.samples))} to {_short(max(self.samples))}" if len(self.samples) > 1 else ""
        bound = f"at most {self.at_most:g}" if self.at_most else f"at least {self.at_least:g}" if self.at_least else ""
        verdict = bound and f"{bound}: {'MISSED' if self.missed else 'met'}"
        return f"  {self.what:<58}{_short(self.value):>8} {self.unit:<6}{spread:<18}{verdict}".rstrip()


def _short(value):
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


@dataclass(frozen=True)
class Process:
    seconds: float
    megabytes: float  # its own peak, without its children
    code: int
    output: str
    errors: str

    @property
    def json(self):
        expect(self.output.startswith(("{", "[")), f"No JSON was printed:\n{self.output}{self.errors}")
        return json.JSONDecoder().raw_decode(self.output)[0]  # ALC adds a line of prose


def timed(*argv, cwd, env):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors, ThreadPoolExecutor() as pool:
        began = time.perf_counter()
        process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        peak = pool.submit(_watch, process)
        code, seconds = process.wait(), time.perf_counter() - began
        output.seek(0), errors.seek(0)
        return Process(seconds, peak.result(), code, output.read(), errors.read())


def _watch(process):
    """The figure from `wait4` would start at this process's own peak."""
    peak = 0
    while process.returncode is None:
        peak = max(peak, peak_megabytes(process.pid))
        time.sleep(0.02)
    return peak


def peak_megabytes(pid):
    with suppress(OSError, TypeError):  # it has ended
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
    return 0


class WentWrong(Exception):
    """The work did not end as intended, so its time means nothing."""


def expect(holds, otherwise):
    if not holds:
        raise WentWrong(str(otherwise)[-3000:])
