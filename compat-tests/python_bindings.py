#!/usr/bin/env python3
"""Runs mpi4py's own test suite with its wheel, unmodified, on Cohort."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import jobs

RANKS = [1, 2, 3]
SECONDS = 900


def passes(prefix: Path, mpi4py: Path, ranks: int, arguments: list[str]) -> bool:
    launcher: jobs.Command = [prefix / "bin/mpiexec", "-n", str(ranks)]
    command = [*launcher, mpi4py / "bin/python", mpi4py / "test/main.py", *arguments]
    env = {"LD_LIBRARY_PATH": f"{prefix}/lib", "COHORT_VERBOSE": "1"}
    with tempfile.TemporaryDirectory(prefix="mpi4py-") as scratch:
        job = jobs.run(command, SECONDS, env, Path(scratch))
    # The tests skip by the library's name and version, so the number of skips is worth watching.
    skips = max(map(int, re.findall(r"skipped=(\d+)", job.output)), default=0)
    return jobs.check(f"mpi4py on {ranks} ranks, {skips} skipped", job, job.failure_on(prefix))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the suite.")
    parser.add_argument("--prefix", default=jobs.COHORT, help="an installed Cohort")
    parser.add_argument("--ranks", type=int, nargs="+", default=RANKS, help="the jobs' sizes")
    options, arguments = parser.parse_known_args()
    prefix, mpi4py = jobs.installed(options.prefix), jobs.peer_prefix("mpi4py")
    results = [passes(prefix, mpi4py, ranks, arguments) for ranks in options.ranks]
    return jobs.conclude(results.count(True), results.count(False))


if __name__ == "__main__":
    sys.exit(main())
