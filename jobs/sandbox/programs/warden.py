"""usage: warden.py LIFELINE FOLDER LINK COMMAND...

Runs a command outside any sandbox. When it exits, or the worker's end of the pipe LIFELINE closes, ends all it started.
For that long, LINK leads to FOLDER.
"""
# This starts before every command, so it imports as little as it can.
# ruff: noqa: PTH108, PTH114, PTH123, PTH211, SIM105

import _signal  # type: ignore[import-not-found]
import _thread
import os
import sys

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def adopted() -> list[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as children:
            return list(map(int, children.read().split()))
    except OSError:
        return []


def end_group(leader: int) -> None:
    try:
        os.killpg(leader, _signal.SIGKILL)
    except OSError:
        pass


def main(lifeline: int, argv: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    adopt_orphans()
    ignored_by_python = (_signal.SIGPIPE, _signal.SIGXFSZ)
    command = os.posix_spawn(argv[0], argv, os.environ, setpgroup=0, setsigdef=ignored_by_python)

    def watch() -> None:
        os.read(lifeline, 1)
        end_group(command)

    _thread.start_new_thread(watch, ())
    while (ended := os.wait())[0] != command:
        continue
    end_group(command)
    while orphans := adopted():
        for orphan in orphans:
            os.kill(orphan, _signal.SIGKILL)
            os.waitpid(orphan, 0)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    _, pipe, folder, link, *words = sys.argv
    if not os.path.islink(link) or os.lstat(link).st_uid != os.getuid():
        os.symlink(folder, link)
    try:
        exit_code = main(int(pipe), words)
    finally:
        os.unlink(link)
    os._exit(exit_code)
