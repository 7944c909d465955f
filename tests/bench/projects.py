"""Repositories and scripted engines to time."""

import json
import subprocess

CONFIG = ".github/trueloop.yml"

# No two turns leave the same tree, so a remembered result can stand in for nothing but the base's.
TAKE_A_TURN = "cat /proc/sys/kernel/random/uuid >> turns.txt"


def after_turns(turns):
    """A command that passes once so many turns have been taken."""
    return f"test $(wc -l < turns.txt) -ge {turns}"


def modules(count):
    files = {f"src/p{n // 2000}/q{n // 50}/m{n}.py": f"def f{n}(x):\n    return x + {n}\n" * 8 for n in range(count)}
    return files | {"turns.txt": ""}


def configured(checks, **more):
    return {CONFIG: json.dumps({"checks": checks, **more})}


def repository(folder, files, checked_out=True):
    """Packed, as a clone is."""
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    stream = [b"commit refs/heads/main\ncommitter maintainer <maintainer@example.invalid> 1767225600 +0000\ndata 0\n"]
    for path, content in sorted(files.items()):
        data = content if isinstance(content, bytes) else content.encode()
        stream.append(b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data))
    subprocess.run(["git", "fast-import", "--quiet"], input=b"".join(stream), cwd=folder, check=True)
    if checked_out:
        subprocess.run(["git", "reset", "-q", "--hard"], cwd=folder, check=True)
    return folder


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
