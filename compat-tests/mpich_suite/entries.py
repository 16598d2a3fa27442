"""Reads the suite's test lists, and our list of exclusions."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mpich_suite.build import SOURCE

EXCLUSIONS = Path(__file__).with_name("exclusions.txt")
LANGUAGES = {"cxx", "f08", "f77", "f90"}


@dataclass(frozen=True)
class Entry:
    """One line of a test list. Lines that differ only in MPICH's own settings are equal."""

    directory: Path
    program: str
    ranks: int
    arguments: tuple[str, ...]
    launcher_arguments: tuple[str, ...]
    environment: tuple[str, ...]
    result_test: str = field(compare=False)
    seconds: int = field(compare=False)
    gigabytes: float = field(compare=False)
    heavy: bool = field(compare=False)

    @property
    def path(self) -> Path:
        return self.directory / self.program

    def __str__(self) -> str:
        return " ".join([str(self.path), str(self.ranks), *self.arguments, *self.environment])


def parse(directory: Path, words: list[str]) -> Entry:
    """Reads `program [ranks] [key=value...]`. MPICH's expected failures get no allowance."""
    program, ranks, *pairs = words if len(words) > 1 else [*words, "2"]
    options = defaultdict(list)
    for pair in pairs:
        key, _, value = pair.partition("=")
        options[key].append(value)
    path = directory / program
    return Entry(
        directory=path.parent,
        program=path.name,
        ranks=int(ranks),
        arguments=tuple(options["arg"]),
        launcher_arguments=tuple(options["mpiexecarg"]),
        environment=tuple(pair for pair in options["env"] if not pair.startswith("MPIR_CVAR_")),
        result_test=options.get("resultTest", ["TestNormal"])[-1],
        seconds=int(options.get("timeLimit", ["180"])[-1]),
        gigabytes=float(options.get("mem", ["0"])[-1]),
        heavy="mem" in options or "lock" in options,
    )


def _lines(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


def _walk(tree: Path, directory: Path, lists: tuple[str, ...]) -> Iterator[Entry]:
    for name in lists:
        for line in _lines(tree / directory / name) or _lines(SOURCE / directory / name):
            if not (words := line.partition("#")[0].split()):
                continue
            if (SOURCE / directory / words[0]).is_dir():
                yield from _walk(tree, directory / words[0], lists)
            else:
                yield parse(directory, words)


def load(tree: Path, expected: dict[str, int], lists: tuple[str, ...]) -> list[Entry]:
    """Every distinct entry of a configured suite, in its own order."""
    entries = list(dict.fromkeys(_walk(tree, Path(), lists)))
    counts = Counter(entry.directory.parts[0] for entry in entries)
    if differences := [name for name, count in expected.items() if counts[name] != count]:
        found = ", ".join(f"{name} has {counts[name]}" for name in differences)
        sys.exit(f"{tree} does not list the expected numbers of entries: {found}")
    return entries


def exclusions(
    entries: list[Entry], path: Path = EXCLUSIONS, partly: bool = False
) -> dict[Entry, str]:
    """The excluded entries with their reasons. A stale or unexplained exclusion is an error.

    `partly` says that `entries` may lack some of those in their languages.
    """
    unbuilt = LANGUAGES - {part for entry in entries for part in entry.directory.parts}
    reasons = {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        name, _, reason = (part.strip() for part in line.partition("#"))
        if not name:
            continue
        named = [entry for entry in entries if name in (str(entry.path), str(entry))]
        if not named and not partly and unbuilt.isdisjoint(Path(name).parts):
            sys.exit(f"{path}:{number}: '{name}' names no entry")
        if not reason:
            sys.exit(f"{path}:{number}: '{name}' has no reason")
        reasons.update(dict.fromkeys(named, reason))
    return reasons
