"""What a small change costs, in counts that no machine changes."""

from tests.bench.measure import Figure, expect
from tests.bench.projects import program
from tests.bench.terminal import Terminal
from tests.support.story import AGREES, GOAL, PROJECT, RIGHT, SPECIFY, TESTS, VISIBLE, Script, shipping_code, unit_tests

# Not `replay`, which would leave out the second implementer.
PLAYS = """turn="{folder}/$TRUELOOP_PHASE-$TRUELOOP_ATTEMPT"
[ ! -d "$turn/files" ] || cp -R "$turn/files/." .
cp "$turn/result.json" "$TRUELOOP_RESULT"
"""
RIVAL = RIGHT.but(shipping_code("return 499 if total < 5000 else 0"))
SMALL_ORDER = {"file": VISIBLE, "name": "test_small_order"}
REWRITES = AGREES.but(
    {VISIBLE: TESTS.files[VISIBLE].replace("shipping(1000)", "shipping(4999)")},
    {"replaced": [{"old": SMALL_ORDER, "new": [SMALL_ORDER]}]},
)


def small_change(bench):
    """Turns and runs of the whole suite, for a feature with two implementations and held-out tests"""
    log = bench.folder / "suite-runs"
    counts = unit_tests("", test_counts=f"assertTrue(open({str(log)!r}, 'a', buffering=1).write('ran\\n'))")
    terminal = Terminal(bench, "repo", PROJECT | {"tests/test_unrelated.py": counts})
    runs = (("a new base", AGREES, 2), ("a known base", AGREES, 1), ("a known base, tests rewritten", REWRITES, 2))
    for number, (what, weed, most) in enumerate(runs):
        script = Script(bench.folder / f"turns-{number}").then(SPECIFY, TESTS, RIGHT, RIVAL, weed)
        engine = program(bench.folder / f"plays-{number}", PLAYS.format(folder=script.folder))
        log.write_text("")
        done = terminal.types("run", "--no-sandbox", "--engine", f"command:{engine}", "--json", GOAL)
        expect(done.json["outcome"] == "converged", done.output)
        yield Figure(f"{what}: turns", done.json["turns"], "turns", at_most=5)
        yield Figure(f"{what}: runs of the whole suite", len(log.read_text().split()), "runs", at_most=most)
