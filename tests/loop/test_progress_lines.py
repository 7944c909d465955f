"""What is printed of long commands when there is no terminal."""

from types import SimpleNamespace

from bot.cli import progress
from jobs.sandbox.progress import REPORT_SECONDS, Progress


def test_a_check_is_told_of_once_and_then_each_minute(capsys, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    printer = progress.ProgressPrinter("run", set())

    for duration in (40, 40, 130):
        for seconds in range(REPORT_SECONDS, duration, REPORT_SECONDS):
            clock.now += REPORT_SECONDS
            for _tree in ("baseline", "candidate"):
                printer.show_command(Progress("tests", seconds))

    assert capsys.readouterr().err.splitlines() == [f"… tests ({at})" for at in ("0:05", "0:30", "0:55", "1:55")]


def test_many_short_checks_that_run_again_are_not_a_long_silence(capsys, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    printer = progress.ProgressPrinter("run", set())

    for name in ["web", "api"] * 7:
        clock.now += 10
        printer.show_command(Progress(name, REPORT_SECONDS))

    assert capsys.readouterr().err.splitlines() == ["… web (0:05)", *["… api (0:05)"] * 3]
