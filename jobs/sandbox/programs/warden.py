"""usage: warden.py LIFELINE COMMAND...

Runs a command outside any sandbox. When it exits, or the worker's end of the pipe LIFELINE closes, ends all it started.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes longer to import than the rest does to run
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
        with open(f"/proc/self/task/{os.getpid()}/children") as children:  # noqa: PTH123
            return list(map(int, children.read().split()))
    except OSError:
        return []


def end_group(leader: int) -> None:
    try:  # noqa: SIM105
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
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
