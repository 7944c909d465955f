"""Compiled templates are kept as Python keeps compiled modules, which saves a short run a tenth of its time."""

import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from jinja2.bccache import Bucket, FileSystemBytecodeCache


class Compiled(FileSystemBytecodeCache):
    """Beside the bytecode of `module`, the file that configures the environment."""

    def __init__(self, module: str) -> None:
        super().__init__(str(Path(cache_from_source(module)).parent), "%s.jinja")
        self._options = Path(module).read_text("utf-8")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._options + source)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):  # an installation may be read-only
                super().dump_bytecode(bucket)
