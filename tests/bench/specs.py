"""The spec language, on generated specs."""

import gc
import time

from jobs.allium import load
from tests.bench.measure import TRUELOOP, Figure, expect, timed

TARGETS = {100: 20, 1_000: None, 10_000: 1000, 40_000: None}  # lines: milliseconds

# Fifty lines with no comments, far denser than real specs. Each copy refers to the one before.
PART = """
entity Ticket# {
    parent: Ticket^?
    due_at: Timestamp
    attempts: Integer
    status: waiting | taken | done | lapsed
    done_at: Timestamp when status = done
    can_retry: attempts < config.max_attempts_#
    transitions status {
        waiting -> taken
        waiting -> lapsed
        taken -> done
        terminal: done, lapsed
    }
}
config {
    max_attempts_#: Integer = 3
    patience_#: Duration = 30.minutes
}
rule Open# {
    when: Opened#(parent?)
    ensures: Ticket#.created(parent: parent, due_at: now + config.patience_#, attempts: 0, status: waiting)
}
rule Take# {
    when: Taken#(ticket)
    requires: ticket.status = waiting and ticket.can_retry
    ensures:
        ticket.status = taken
        ticket.attempts = ticket.attempts + 1
}
rule Finish# {
    when: Finished#(ticket)
    requires: ticket.status = taken
    ensures:
        ticket.status = done
        ticket.done_at = now
        Opened^(parent: ticket)
}
rule Lapse# {
    when: ticket: Ticket#.due_at <= now
    requires: ticket.status = waiting
    ensures: ticket.status = lapsed
}
surface Desk# {
    context ticket: Ticket#
    exposes: ticket.status
    provides:
        Taken#(ticket) when ticket.status = waiting
        Finished#(ticket)
}"""


def generate(lines: int) -> str:
    copies = range(lines // PART.count("\n"))
    return "-- allium: 3" + "".join(PART.replace("#", str(n)).replace("^", str(max(n - 1, 0))) for n in copies)


def seconds(text: str) -> float:
    gc.collect()  # of the run before
    start = time.process_time()
    spec = load({"bench.allium": text})
    is_sound = not spec.errors and spec.obligations and spec.findings
    taken = time.process_time() - start
    expect(is_sound, spec.errors[:3])
    return taken


def spec(bench):
    """Check, plan and analyse a spec: processor time in process, then the command"""
    for lines, target in TARGETS.items():
        text = generate(lines)
        taken = (seconds(text) * 1000 for _ in range(bench.repeats))
        yield Figure.of(f"{lines:,} lines", taken, "ms", at_most=target)
    for lines in (1_000, 10_000):
        (bench.folder / "bench.allium").write_text(generate(lines))
        argv = [TRUELOOP, "spec", "plan", "--json", "bench.allium"]
        runs = [timed(*argv, cwd=bench.folder, env=bench.environment()) for _ in range(bench.repeats)]
        expect(all(run.json and not run.code for run in runs), runs[0].errors)
        yield Figure.of(f"`trueloop spec plan`, {lines:,} lines", (run.seconds for run in runs))
