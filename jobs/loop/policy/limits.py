"""The loop's fixed limits. Those that a repository or an operator can set are in `RunRules` and `Caps`."""

MAX_CLAIMS = 5  # workers that may take a run in a row without finishing a step
MAX_REJECTIONS = 3  # in a row, of one phase's work
MAX_FLAT_TICKS = 2  # in a row, without progress
MAX_CI_REPAIRS = 2  # between two inputs from people
MAX_CONFIG_REPAIRS = 2  # of a proposed configuration
MAX_DISTILLATIONS = 5
MAX_TEST_REPAIRS = 2  # after these, a lint error that points at a test is taken to lie in the code
MAX_REVIEW_ROUNDS = 2  # of repairs for weed's findings, before a person chooses whether to go on
FAILURES_BEFORE_REVEAL = 2  # of one held-out file

MAX_QUESTIONS = 4  # from one turn that writes the spec
MAX_DISPUTES = 4  # from one turn of the implementer
MAX_KNOWN_LIMITS = 5  # that the implementer may state

MAX_SLICES = 8
MANY_OBLIGATIONS = 40  # a change with no more than this is made in one piece

# A second implementation is tried only while the budget left is this many times what the spec and tests cost.
RIVAL_BUDGET_FACTOR = 2
RIVAL_TURNS = 3  # that must be left for it: two implementers, and weed
# Weed may change the code only while the budget left is this many times what the run has cost.
REVISION_BUDGET_FACTOR = 1
REVISION_TURNS = 2  # that must be left for it: its own, and a second review
SEND_BACK_TURNS = 4  # that must be left to have weed redo refused edits: that one, a review, a repair, its review
MAX_TEST_GROWTH = 1.2  # weed may deliver this many times the lines of tests that one implementer wrote
MIN_TEST_LINES = 20  # that weed may deliver, however few the implementer wrote

CI_OUTPUT_CHARS = 4000  # of a failed CI check, shown to the implementer
NEGLIGIBLE = 1e-9  # dollars or tokens: what rounding leaves of a budget
