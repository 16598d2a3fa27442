#!/usr/bin/env python3
"""Runs packaged applications on Cohort, unmodified, or times them beside their own MPICH."""

import argparse
import re
import shutil
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import jobs
from applications.catalogue import Application, applications

INPUTS = Path(__file__).with_name("applications") / "inputs"
SECONDS = 600
TIMED_RANKS = [2, 8]


def run(
    app: Application, launcher: jobs.Command, env: jobs.Environment, seconds: float
) -> tuple[jobs.Job, str | None]:
    """Returns the job, and what was wrong with its result."""
    single = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "COHORT_VERBOSE": "1"}
    variables = {**single, **app.installation.env, **(app.env or {}), **env}
    with tempfile.TemporaryDirectory(prefix="apps-") as name:
        scratch = Path(shutil.copytree(INPUTS, name, dirs_exist_ok=True))
        job = jobs.run([*launcher, "-n", str(app.ranks), *app.command], seconds, variables, scratch)
        if app.report and (scratch / app.report).exists():
            job = replace(job, output=job.output + (scratch / app.report).read_text())
    return job, job.failure() or (None if app.is_right(job.output) else "wrong result")


def hydra(app: Application) -> jobs.Command:
    return [app.installation.hydra, *jobs.HYDRA_ON_THIS_NODE]


def on_cohort(app: Application, prefix: Path, preloaded: bool) -> tuple[jobs.Job, str | None]:
    library = prefix / "lib" / app.library
    if preloaded:
        job, failure = run(app, [*hydra(app), "-genv", "LD_PRELOAD", library], {}, SECONDS)
    else:
        job, failure = run(app, [prefix / "bin/mpiexec"], {}, SECONDS)
    # Only rank 0 says this, so ranks that each made a job of their own would say it again.
    worlds = job.output.count(f"library {library},")
    proven = worlds == 1 or (worlds > 1 and app.spawns)
    return job, failure or (None if proven else f"did not run as one job on {library}")


def passes(app: Application, prefix: Path, preloaded: bool) -> bool:
    for _ in range(app.runs):
        job, failure = on_cohort(app, prefix, preloaded)
        if failure:
            break
    way = "preloaded under MPICH's mpiexec" if preloaded else "under our mpiexec"
    return jobs.check(f"{app.name}, {way}", job, failure)


def test(apps: list[Application], prefix: Path) -> int:
    results = [passes(app, prefix, False) for app in apps]
    results += [passes(app, prefix, True) for app in apps if app.library == "libmpi.so.12"]
    return jobs.conclude(results.count(True), results.count(False))


def compare(app: Application, prefix: Path, runs: int, cap: float) -> list[str]:
    """Cohort's and MPICH's median times. They take turns, and MPICH stops once it is capped."""
    ours, theirs, verdict = [], [], None
    for _ in range(runs):
        job, failure = on_cohort(app, prefix, False)
        if failure:
            jobs.check(app.name, job, failure)
            sys.exit(1)
        ours.append(job.seconds)
        if not verdict:
            job, failure = run(app, hydra(app), {}, cap)
            verdict = f"over {cap:g}" if job.timed_out else failure and "fails"
            theirs.append(job.seconds)
    return [f"{statistics.median(ours):.2f}", verdict or f"{statistics.median(theirs):.2f}"]


def print_times(apps: list[Application], prefix: Path, runs: int, cap: float) -> None:
    titles = [f"{mpi}, {ranks} ranks" for ranks in TIMED_RANKS for mpi in ("Cohort", "MPICH")]
    print(f"| Application | {' | '.join(titles)} |\n|---|{'--:|' * len(titles)}")
    for app in apps:
        pairs = [compare(replace(app, ranks=ranks), prefix, runs, cap) for ranks in TIMED_RANKS]
        print(f"| {app.name} | {' | '.join(' | '.join(pair) for pair in pairs)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="chooses applications by name")
    parser.add_argument("--prefix", default=jobs.COHORT, help="an installed Cohort")
    parser.add_argument("--times", action="store_true", help="print a table of seconds")
    parser.add_argument("--runs", type=int, default=3, help="for each median")
    parser.add_argument("--cap", type=float, default=60, help="seconds that MPICH may take")
    options = parser.parse_args()
    prefix = jobs.installed(options.prefix)
    apps = [app for app in applications() if re.search(options.pattern, app.name)]
    if not apps:
        sys.exit(f"no application matches '{options.pattern}'")
    if not options.times:
        return test(apps, prefix)
    print_times([app for app in apps if app.timed], prefix, options.runs, options.cap)
    return 0


if __name__ == "__main__":
    sys.exit(main())
