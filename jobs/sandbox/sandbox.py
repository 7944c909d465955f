"""What a workshop needs of the thing that starts its commands."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from jobs.sandbox.command import Command, Limits
from jobs.sandbox.disk import Disk
from jobs.sandbox.registries import Registries
from jobs.sandbox.toolchains import Toolchains
from jobs.sandbox.workspace import Completed


@dataclass(frozen=True)
class Sandbox(ABC):
    toolchains: Toolchains
    limits: Limits
    registries: Registries
    isolated: bool = False
    overlays: bool = False

    @abstractmethod
    def places(self, disk: Disk) -> tuple[Path, Path]:
        """The disk's top folder and its temporary folder, as commands see them."""

    @abstractmethod
    def run(self, disk: Disk, command: Command) -> Completed: ...
