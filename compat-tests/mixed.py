#!/usr/bin/env python3
"""Runs tests/programs/mixed with ranks of several architectures in one job."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import jobs
import machines
from machines import Machine

WORK = jobs.ROOT / "target/mixed"
SECONDS = 600

SCENARIOS = "messages collectives long_double sharing windows files connect".split()


def program(machine: Machine) -> Path:
    return WORK / machine.name


def trials(used: list[Machine]) -> Iterator[tuple[str, jobs.Command, jobs.Environment]]:
    """Each one's name, mpiexec's arguments and the environment."""

    def job(ranks: int, *arguments: str | Path) -> jobs.Command:
        return machines.in_turn([it.command(program(it), *arguments) for it in used], ranks)

    # One machine comes twice, so that like ranks meet too, and some pass data on.
    ranks = len(used) + 1
    yield "external32", job(len(used), "external32"), {}
    places = {"on one node": {}, "over TCP": {"COHORT_NODES": "2", "COHORT_NETWORK": "tcp"}}
    for place, env in places.items():
        for scenario in SCENARIOS:
            yield f"{scenario} {place}", job(ranks, scenario), env
    for parent, child in zip(used, used[1:] + used[:1], strict=True):
        command = parent.command(program(parent), "spawn", *child.command(program(child), "spawned"))
        yield f"spawn of {child.name} by {parent.name}", ["-n", "1", *command], {}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--machines", nargs="+", type=Machine, required=True, help="such as x86_64 s390x aarch64")
    add("-k", "--filter", default="", type=re.compile, help="run only trials that match a regex")
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for machine in dict.fromkeys(options.machines):
        source = jobs.ROOT / "tests/programs/mixed/main.c"
        machine.compile("mpicc", "gcc", "-O1", "-Wall", "-Werror", "-o", program(machine), source)
    outcomes = []
    for name, arguments, env in trials(options.machines):
        if options.filter.search(name):
            job = jobs.run([jobs.COHORT / "bin/mpiexec", *arguments], SECONDS, env, WORK)
            outcomes.append(jobs.check(name, job, job.failure()))
    return jobs.conclude(outcomes.count(True), outcomes.count(False))


if __name__ == "__main__":
    sys.exit(main())
