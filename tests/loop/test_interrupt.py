"""Ctrl-C at a terminal."""

import signal
import threading

from bot.cli.progress import ProgressPrinter
from tests.support.story import GOAL, Turn


def test_a_signal_that_reaches_a_working_thread_interrupts_the_run(terminal, monkeypatch):
    def signal_this_thread(*_):
        if not sent:
            sent.append(True)
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

    sent = []
    monkeypatch.setattr(ProgressPrinter, "show", signal_this_thread)
    terminal.script.then(Turn("implement", sh="sleep 100"))

    result = terminal.types("run", "--blueprint", "fix", GOAL)

    assert result.exit_code == 130
    terminal.id = result.stderr.split()[-1]
    assert terminal.phases == []
