"""The machines that ranks of one job may be on: this one, and others under qemu-user."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import jobs


@dataclass(frozen=True)
class Machine:
    name: str

    @property
    def is_native(self) -> bool:
        return self.name == platform.machine()

    @property
    def triplet(self) -> str:
        return f"{self.name}-linux-gnu"

    @property
    def prefix(self) -> Path:
        """Where `make` lays out Cohort for it."""
        target = f"target/{self.name}-unknown-linux-gnu/prefix"
        return jobs.installed(jobs.COHORT if self.is_native else jobs.ROOT / target)

    def command(self, program: str | Path, *arguments: str | Path) -> jobs.Command:
        # The loader stops at a library of another byte order, which the path may lead it to.
        emulator = [f"qemu-{self.name}", "-L", f"/usr/{self.triplet}", "-U", "LD_LIBRARY_PATH"]
        return [*([] if self.is_native else emulator), program, *arguments]

    def tool(self, name: str) -> str:
        return name if self.is_native else f"{self.triplet}-{name}"

    def compile(self, wrapper: str, compiler: str, *arguments: str | Path) -> None:
        """Runs one of its prefix's own wrappers."""
        variables = dict.fromkeys(["MPICH_CC", "MPICH_FC"], self.tool(compiler))
        jobs.prepare(self.command(self.prefix / "bin" / wrapper, *arguments), variables)


def in_turn(commands: Sequence[jobs.Command], ranks: int) -> jobs.Command:
    """The arguments with which mpiexec gives each rank the next of `commands`."""
    parts = [[":", "-n", "1", *command] for command in islice(cycle(commands), ranks)]
    return [word for part in parts for word in part][1:]
