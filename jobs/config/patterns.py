"""Paths: gitignore-style patterns, and each stack's conventions for naming tests."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_CONVENTIONS = re.compile(
    r"""
      (^|/) (tests? | testdata | test[-_](data|fixtures|helpers|utils) | (unit|integration|e2e)[-_]?tests
             | __(tests?|snapshots|mocks|fixtures)__) /
    | ^ (testing | e2e) /
    | (^|/) (test_[^/]* | [^/]*_tests? | tests? | conftest) \.py $
    | (^|/) (test-[^/]* | [^/]*[-_.]test | [^/]*\.(spec|test-d) | tests? | setupTests) \.[cm]?[jt]sx? $
    | (^|/) [^/]*_test\.go $
    | (^|/) ([^/]*_)?tests?\.rs $
    | _(spec|test)\.rb $
    | \.snap $
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=64)
def compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return bool(patterns) and compiled(patterns).match_file(path)


def is_test(path: str, patterns: tuple[str, ...] = ()) -> bool:
    """The repository's own patterns have the last word; `!pattern` says that a path is not a test."""
    said = compiled(patterns).check_file(path).include if patterns else None
    return bool(_CONVENTIONS.search(path)) if said is None else said
