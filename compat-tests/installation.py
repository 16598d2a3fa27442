#!/usr/bin/env python3
"""Installs Cohort in each way that a user can, away from this checkout, and uses it there."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import jobs

DIST = jobs.ROOT / "target/dist"
SECONDS = 120
# Runs a command with an empty directory in the checkout's place.
COVER = 'mount -t tmpfs none "$0" && exec "$@"'
HIDING: jobs.Command = ["unshare", "--map-root-user", "--mount", "sh", "-c", COVER, jobs.ROOT]
IN_PYTHON = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), 'ranks')"


def pip(home: Path, *packages: str | Path) -> Path:
    """Installs the packages, and mpi4py's wheel, in a new environment."""
    jobs.prepare([sys.executable, "-m", "venv", home / "env"])
    jobs.prepare([home / "env/bin/pip", "install", "--only-binary=mpi4py", "mpi4py", *packages])
    return home / "env"


def from_wheel(home: Path) -> Path:
    return pip(home, *DIST.glob("*.whl"))


def from_git(home: Path) -> Path:
    return pip(home, f"git+{jobs.ROOT.as_uri()}")


def from_tarball(home: Path) -> Path:
    pip(home)
    jobs.prepare(["tar", "-xf", *DIST.glob("*.tar.gz")], cwd=home)
    return next(home.glob("cohort-*")).rename(home / "moved")


WAYS: dict[str, Callable[[Path], Path]] = {
    "wheel": from_wheel,
    "tarball": from_tarball,
    "git": from_git,
}


def test(way: str, home: Path) -> list[bool]:
    prefix = WAYS[way](home)
    env = {"COHORT_VERBOSE": "1", "LD_LIBRARY_PATH": ""}
    shutil.copy(jobs.ROOT / "examples/pi.c", home)
    jobs.prepare([*HIDING, prefix / "bin/mpicc", "pi.c", "-o", "pi"], env, home)
    results = []
    for language, program in ("C", ["./pi"]), ("mpi4py", ["env/bin/python", "-c", IN_PYTHON]):
        job = jobs.run([*HIDING, prefix / "bin/mpiexec", "-n", "3", *program], SECONDS, env, home)
        failure = job.failure_on(prefix) or (None if "3 ranks" in job.output else "wrong result")
        results.append(jobs.check(f"{language} from the {way}", job, failure))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="git builds the last commit anew.")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    results = []
    for way in parser.parse_args().ways:
        with tempfile.TemporaryDirectory(prefix="installation-") as home:
            results += test(way, Path(home).resolve())
    return jobs.conclude(results.count(True), results.count(False))


if __name__ == "__main__":
    sys.exit(main())
