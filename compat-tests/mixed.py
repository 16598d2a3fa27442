#!/usr/bin/env python3
"""Runs tests/programs/mixed with ranks of several architectures in one job."""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import jobs
import machines
from machines import Machine

WORK = jobs.ROOT / "target/mixed"
SOURCES = jobs.ROOT / "tests/programs"
SECONDS = 900

SCENARIOS = ["messages", "collectives", "long_double", "sharing", "windows", "files", "connect"]
# Emulation is slow, so messages of a modest length stand in for long ones.
SETTINGS = {"COHORT_EAGER_LIMIT": "65536"}
OVER_TCP = {"COHORT_NODES": "2", "COHORT_NETWORK": "tcp"}


@dataclass(frozen=True)
class Trial:
    name: str
    # mpiexec's.
    arguments: jobs.Command
    env: jobs.Environment = field(default_factory=dict)

    def passes(self) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            command = [jobs.COHORT / "bin/mpiexec", *self.arguments]
            job = jobs.run(command, SECONDS, {**SETTINGS, **self.env}, Path(scratch))
        return jobs.check(self.name, job, job.failure())


def build(machine: Machine) -> None:
    place = WORK / machine.name
    place.mkdir(parents=True, exist_ok=True)
    flags = ["-O1", "-Wall", "-Werror"]
    machine.compile("mpicc", "gcc", *flags, "-o", place / "mixed", SOURCES / "mixed/main.c")
    half = place / "attributes.o"
    machine.compile("mpicc", "gcc", "-c", "-o", half, SOURCES / "fortran/attributes.c")
    sources = [half, SOURCES / "fortran/attributes.f90"]
    machine.compile("mpifort", "gfortran", "-J", place, "-o", place / "attributes", *sources)


def run(machine: Machine, *arguments: str | Path) -> jobs.Command:
    return machine.command(WORK / machine.name / "mixed", *arguments)


def trials(used: list[Machine]) -> Iterator[Trial]:
    def job(scenario: str) -> jobs.Command:
        # The first machine comes twice, so that like ranks meet too.
        return machines.in_turn([run(it, scenario) for it in used], len(used) + 1)

    yield Trial("external32", job("external32"))
    yield Trial("devices", job("devices"), {"LD_LIBRARY_PATH": WORK})
    for scenario in SCENARIOS:
        yield Trial(f"{scenario} on one node", job(scenario))
        yield Trial(f"{scenario} over TCP", job(scenario), OVER_TCP)
    for machine, child in zip(used, used[1:] + used[:1], strict=True):
        spawn = run(machine, "spawn", *run(child, "spawned"))
        yield Trial(f"spawn of {child.name} by {machine.name}", ["-n", "1", *spawn])
        attributes = machine.command(WORK / machine.name / "attributes")
        yield Trial(f"attributes on {machine.name}", ["-n", "1", *attributes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--machines", nargs="+", type=Machine, required=True, help="such as x86_64 s390x aarch64")
    add("-k", "--filter", default="", type=re.compile, help="run only trials that match a regex")
    add("-j", "--jobs", type=int, default=1, help="trials at a time")
    options = parser.parse_args()
    for machine in options.machines:
        build(machine)
    stand_in = SOURCES / "gpu/stand_in.c"
    jobs.prepare(["cc", "-shared", "-fPIC", "-pthread", "-o", WORK / "libcuda.so.1", stand_in])
    selected = [trial for trial in trials(options.machines) if options.filter.search(trial.name)]
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(Trial.passes, selected))
    return jobs.conclude(outcomes.count(True), outcomes.count(False))


if __name__ == "__main__":
    sys.exit(main())
