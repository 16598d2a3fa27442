"""One library's times in microseconds, kept apart by the distance between the two cores."""

import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path

import jobs
from cases import Case

NEAR, FAR = "near", "far"
# Start-up is timed from outside the job, where no distance is measured.
ANY = "any"
DISTANCES = [NEAR, FAR, ANY]
# A cache line goes there and back in about 0.1 us under one last-level cache, and 0.5 across two.
FAR_MICROSECONDS = 0.25
FEWEST = 3
MOST_SAVED = 300


def classify(round_trip: float) -> str:
    return NEAR if round_trip < FAR_MICROSECONDS else FAR


@dataclass
class Samples:
    times: dict[str, list[float]] = field(default_factory=dict)

    def add(self, case: Case, distance: str, *times: float) -> None:
        self.times.setdefault(f"{case} {distance}", []).extend(times)

    def medians(self, case: Case) -> dict[str, float]:
        """The median at each distance that has enough samples."""
        found = {distance: self.times.get(f"{case} {distance}", []) for distance in DISTANCES}
        return {
            key: statistics.median(times) for key, times in found.items() if len(times) >= FEWEST
        }

    @staticmethod
    def load(path: Path) -> "Samples":
        with jobs.locked(path.with_suffix(".lock")):
            return Samples(_read(path))

    def save(self, path: Path) -> None:
        """Adds to what earlier runs saved, since one run seldom meets both distances."""
        with jobs.locked(path.with_suffix(".lock")):
            saved = _read(path)
            for key, times in self.times.items():
                saved[key] = (saved.get(key, []) + times)[-MOST_SAVED:]
            draft = path.with_suffix(".new")
            draft.write_text(json.dumps(saved))
            draft.replace(path)


def _read(path: Path) -> dict[str, list[float]]:
    return json.loads(path.read_text()) if path.exists() else {}
