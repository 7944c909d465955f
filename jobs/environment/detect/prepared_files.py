"""Find the untracked files and folders that CI makes before it tests or lints, such as `.env` or `data`."""

import posixpath
import re
from collections.abc import Iterator
from itertools import takewhile

from jobs.config.files import Files
from jobs.environment.detect.ci_linters import linters_of
from jobs.environment.detect.workflows import WorkflowJob, workflow_jobs
from jobs.syntax import shell

_PLAIN_PATH = re.compile(r"[\w.][\w./-]*", re.ASCII)
_MAX_COMMANDS = 50


def preparing_commands(files: Files) -> list[str]:
    """List commands, to be run from the root, that make them. Where two jobs make one path, the first decides."""
    jobs = [job for job in workflow_jobs(files) if job.test_steps or linters_of(job, files)]
    jobs = [job for job in jobs if not job.drives_a_browser] or jobs
    commands: dict[str, str] = {}
    for job in sorted(jobs, key=lambda job: not job.test_steps):
        for folder, words in _calls(job):
            for path, command in _made_by(words, folder, files):
                commands.setdefault(path, command)
    return list(commands.values())[:_MAX_COMMANDS]


def _calls(job: WorkflowJob) -> Iterator[tuple[str, list[str]]]:
    """Yield the folder and the words of each plain command, up to where its step changes folder."""
    for step in job.steps:
        lines = shell.steps(str(step.get("run") or ""))
        for line in takewhile(lambda line: not line.startswith(("cd ", "pushd ")), lines):
            if shell.is_plain(line):
                yield job.folder_of(step), shell.words(line)


def _made_by(words: list[str], folder: str, files: Files) -> Iterator[tuple[str, str]]:
    """Yield each new path that a call makes, with a command that makes it and cannot fail or touch a tracked file."""
    named = [word for word in words[1:] if not word.startswith("-")]
    paths = [posixpath.normpath(posixpath.join(folder, word)) for word in named]
    if not all(_PLAIN_PATH.fullmatch(path) and not path.startswith("..") for path in paths):
        return
    match words[:1], paths:
        case ["mkdir"], _:
            yield from ((path, f"mkdir -p {path}") for path in paths if not _exists(path, files))
        case ["touch"], _:
            yield from ((path, f"touch {path}") for path in paths if _can_be_made(path, files))
        case ["cp" | "mv"], [source, path] if source in files and _can_be_made(path, files):
            yield path, f"cp {source} {path}"


def _exists(path: str, files: Files) -> bool:
    return path == "." or path in files or bool(files.under(path).paths)


def _can_be_made(path: str, files: Files) -> bool:
    return not _exists(path, files) and _exists(posixpath.dirname(path) or ".", files)
