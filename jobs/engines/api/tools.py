"""The agent's five tools. Each is a command in the sandbox, so no path or link can lead to the worker's files.

The docstrings and descriptions here are what the model reads.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from jobs.sandbox.workspace import Completed, Workspace

SHOWN = 30_000  # characters of one call's output
LARGEST_FILE = 8 * 2**20
LONGEST_ARGUMENT = 100_000  # Linux allows little more


class ToolError(ValueError):
    """Told to the model, which can try something else."""


@dataclass(frozen=True)
class Shell:
    workspace: Workspace
    seconds_left: float

    def run(self, argv: Sequence[str], *, stdin: bytes = b"", timeout: float = 60) -> Completed:
        return self.workspace.run(_sayable(argv), stdin=stdin, timeout=min(timeout, self.seconds_left))

    def load(self, path: str) -> bytes:
        chunks: list[bytes] = []
        done = self.workspace.run(
            _sayable(["sh", "-c", f'exec head -c {LARGEST_FILE + 1} < "$1"', "read", path]),
            timeout=min(10, self.seconds_left),
            on_output=chunks.append,
            merge_stderr=False,
        )
        if done.exit_code or done.timed_out:
            raise ToolError(done.errors.strip() or f"{path} cannot be read")
        if len(content := b"".join(chunks)) > LARGEST_FILE:
            raise ToolError(f"{path} is too large for this tool; use `run`")
        return content

    def save(self, path: str, content: bytes) -> None:
        done = self.run(["sh", "-c", 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"', "write", path], stdin=content)
        if done.exit_code or done.timed_out:
            raise ToolError(done.output.strip() or f"{path} cannot be written")


class Tool(BaseModel):
    @abstractmethod
    def perform(self, shell: Shell) -> str: ...


class Read(Tool):
    """Read a text file, with line numbers."""

    path: str
    first_line: int = Field(1, ge=1)
    lines: int = Field(1000, ge=1)

    def perform(self, shell: Shell) -> str:
        if b"\0" in (content := shell.load(self.path)):
            raise ToolError(f"{self.path} is binary")
        lines = content.decode("utf-8-sig", errors="replace").removesuffix("\n").split("\n") if content else []
        shown: list[str] = []
        size, start = 0, self.first_line - 1
        for number, line in enumerate(lines[start : start + self.lines], self.first_line):
            shown.append(f"{number}\t" + _clip(line.removesuffix("\r"), 2000))
            if (size := size + len(shown[-1])) > SHOWN:
                break
        if not shown or start + len(shown) < len(lines):
            shown.append(f"[The file has {len(lines)} lines.]")
        return "\n".join(shown)


class Search(Tool):
    """Find the lines that match a Perl-style regular expression, in files that git does not ignore."""

    pattern: str
    path: str = Field(".", description="A folder, a file or a glob such as *.py")

    def perform(self, shell: Shell) -> str:
        grep = ["git", "-c", "core.quotePath=false", "grep", "--untracked", "-nIP", "-e", self.pattern]
        done = shell.run([*grep, "--", self.path or "."])
        if done.timed_out or done.exit_code > 1:
            raise ToolError("the search took too long" if done.timed_out else done.output.strip())
        return _clip("\n".join(_clip(line, 400) for line in done.output.splitlines()), SHOWN) or "No match."


class Write(Tool):
    """Create a file, and its folders, or replace all of it."""

    path: str
    content: str

    def perform(self, shell: Shell) -> str:
        shell.save(self.path, self.content.encode())
        return f"Wrote {self.path}."


class Edit(Tool):
    """Replace a piece of a file. `old` must match exactly, and just once unless `everywhere` is set."""

    path: str
    old: str = Field(min_length=1)
    new: str
    everywhere: bool = False

    def perform(self, shell: Shell) -> str:
        content, old, new = shell.load(self.path), self.old.encode(), self.new.encode()
        # `read` hides carriage returns, so the model cannot know to send them.
        if b"\r\n" in content and (old not in content or content.count(b"\r\n") == content.count(b"\n")):
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        found = content.count(old)
        if not found or (found > 1 and not self.everywhere):
            raise ToolError(f"`old` occurs {found} times in {self.path}; nothing was changed")
        shell.save(self.path, content.replace(old, new))
        return f"Edited {self.path}."


class Run(Tool):
    """Run a bash command at the repository's root. There is no network, and what it starts ends with it."""

    command: str
    timeout: int = Field(300, ge=1, description="Seconds")

    def perform(self, shell: Shell) -> str:
        script = '[ -x /bin/bash ] && exec /bin/bash -c "$1"; exec sh -c "$1"'
        done = shell.run(["sh", "-c", script, "run", self.command], timeout=self.timeout)
        ending = f"Stopped after {done.seconds:.0f} s." if done.timed_out else f"Exit status {done.exit_code}."
        return f"{_clip(done.output, SHOWN)}\n[{ending}]".lstrip("\n")


TOOLS: dict[str, type[Tool]] = {tool.__name__.lower(): tool for tool in (Read, Search, Write, Edit, Run)}


def _sayable(argv: Sequence[str]) -> Sequence[str]:
    if any("\0" in word or len(word.encode()) > LONGEST_ARGUMENT for word in argv):
        raise ToolError(f"an argument holds a null character, or more than {LONGEST_ARGUMENT:,} bytes")
    return argv


def _clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [… {len(text) - limit:,} characters left out …] {text[-limit // 2 :]}"
