#!/usr/bin/env python3
"""Moves a program built against MPICH onto Cohort in each way, under each launcher."""

import argparse
import sys
import tempfile
from pathlib import Path

import jobs

SOURCE = Path(__file__).with_suffix(".c")
RANKS = 3
SECONDS = 60


def strays(job: jobs.Job, prefix: Path) -> str | None:
    """Names a rank that did not finish as part of the whole job on a library of `prefix`."""
    for rank in range(RANKS):
        if f"rank {rank} of {RANKS} ran on {prefix}/lib/" not in job.output:
            return f"rank {rank} did not run on {prefix}/lib"
    return None


def test(cohort: Path, scratch: Path) -> list[bool]:
    mpich, intel = jobs.peer_prefix("mpich-wheel"), jobs.peer_prefix("intel")
    compiled = scratch / "program.o"
    jobs.prepare([mpich / "bin/mpicc", "-c", SOURCE, "-o", compiled])

    def link(name: str, compiler: str | Path, *flags: str) -> Path:
        jobs.prepare([compiler, compiled, "-o", scratch / name, *flags])
        return scratch / name

    def launch(launcher: jobs.Command, program: Path, env: jobs.Environment) -> jobs.Job:
        command = [*launcher, "-n", str(RANKS), program]
        return jobs.run(command, SECONDS, {"COHORT_VERBOSE": "1", "LD_LIBRARY_PATH": "", **env})

    plain = link("plain", mpich / "bin/mpicc")
    # Conda's programs carry an RPATH, which a library path does not override.
    rpath = f"-Wl,--disable-new-dtags,-rpath,{mpich}/lib"
    with_rpath = link("rpath", "cc", rpath, f"-L{mpich}/lib", "-lmpi")
    ways: dict[str, tuple[Path, jobs.Environment]] = {
        "LD_PRELOAD": (with_rpath, {"LD_PRELOAD": cohort / "lib/libmpi.so.12"}),
        "LD_AUDIT": (with_rpath, {"LD_AUDIT": cohort / "lib/cohort/audit.so"}),
        "LD_LIBRARY_PATH": (plain, {"LD_LIBRARY_PATH": cohort / "lib"}),
        "relinking": (link("relinked", cohort / "bin/mpicc"), {}),
    }
    launchers: dict[str, jobs.Command] = {
        "Cohort": [cohort / "bin/mpiexec", "-no-substitute"],
        "MPICH": [mpich / "bin/mpiexec", *jobs.HYDRA_ON_THIS_NODE],
        "Intel": [intel / "bin/mpiexec", *jobs.HYDRA_ON_THIS_NODE],
    }

    job = launch(launchers["MPICH"], plain, {})
    results = [jobs.check("left alone, it runs on MPICH", job, job.failure() or strays(job, mpich))]
    job = launch([cohort / "bin/mpiexec"], with_rpath, {})
    failure = job.failure_on(cohort) or strays(job, cohort)
    results.append(jobs.check("nothing set, under Cohort's mpiexec", job, failure))
    for way, (program, env) in ways.items():
        for name, launcher in launchers.items():
            job = launch(launcher, program, env)
            failure = job.failure_on(cohort) or strays(job, cohort)
            results.append(jobs.check(f"{way} under {name}'s mpiexec", job, failure))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", default=jobs.COHORT, help="an installed Cohort")
    prefix = jobs.installed(parser.parse_args().prefix)
    with tempfile.TemporaryDirectory() as scratch:
        results = test(prefix, Path(scratch))
    return jobs.conclude(results.count(True), results.count(False))


if __name__ == "__main__":
    sys.exit(main())
