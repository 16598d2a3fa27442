#!/usr/bin/env python3
"""Runs Intel's own binaries of the Intel MPI Benchmarks on Cohort, unmodified."""

import argparse
import itertools
import sys
from pathlib import Path

import jobs

# Every benchmark of each program, from 0 B to 4 MiB, with few repetitions.
PROGRAMS = {
    "IMB-MPI1": ["-iter", "10"],
    "IMB-NBC": ["-iter", "5"],
    "IMB-MT": ["-thread_level", "multiple", "-repeat", "10", "-warmup", "1"],
    "IMB-P2P": ["-iter", "10", "-pause", "0"],
    "IMB-RMA": ["-iter", "5"],
}
RANKS = [2, 5]
SECONDS = 300
LAST_LINE = "# All processes entering MPI_Finalize"
LAST_LINE_OF_MT = "# Benchmarking AllReduceMT"


def passes(prefix: Path, intel: Path, program: str, ranks: int) -> bool:
    command: jobs.Command = [prefix / "bin/mpiexec", "-n", str(ranks), intel / "bin" / program]
    libraries = f"{prefix}/lib:{jobs.peer_prefix('openmp')}/lib"
    env = {"LD_LIBRARY_PATH": libraries, "COHORT_VERBOSE": "1", "OMP_NUM_THREADS": "2"}
    job = jobs.run([*command, *PROGRAMS[program]], SECONDS, env)
    # IMB exits with 0 after refusing its options.
    last_line = LAST_LINE_OF_MT if program == "IMB-MT" else LAST_LINE
    finished = last_line in job.output and f"# #processes = {ranks}" in job.output
    failure = job.failure_on(prefix) or (None if finished else "did not run to its end")
    return jobs.check(f"{program} on {ranks} ranks", job, failure)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", default=jobs.COHORT, help="an installed Cohort")
    prefix = jobs.installed(parser.parse_args().prefix)
    intel = jobs.peer_prefix("intel")
    results = [passes(prefix, intel, *job) for job in itertools.product(PROGRAMS, RANKS)]
    return jobs.conclude(results.count(True), results.count(False))


if __name__ == "__main__":
    sys.exit(main())
