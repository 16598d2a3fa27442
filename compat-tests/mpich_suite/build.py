"""Builds the suite against an MPI, in a cache that checkouts share."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import jobs
from mpich_suite.toolchains import Toolchain

CACHE = jobs.CACHE / "mpich-suite"
SOURCE = CACHE / "mpi"
MAKE = ["make", f"-j{len(os.sched_getaffinity(0))}"]

CONFIGURE = [
    "--disable-shared",
    "--disable-dependency-tracking",
    # The suite would drop its spawn tests on reading MPICH's device from mpichversion.
    "ac_cv_path_MPICHVERSION=",
    "CFLAGS=-O1",
    "CXXFLAGS=-O0",
]
# These fill and check the large buffers, which is most of the suite's own running time.
SUPPORT_LIBRARIES = ["dtpools", "util"]
SUPPORT_FLAGS = "CFLAGS=-O2"


def library_path(directories: list[Path]) -> dict[str, str]:
    """The inherited path stays behind these, since gfortran's runtime may be on it."""
    inherited = filter(None, [os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join([*map(str, directories), *inherited])}


def configure(toolchain: Toolchain) -> Path:
    """Returns the configured build tree, in which only the support libraries need exist."""
    options = [*CONFIGURE, *toolchain.options]
    recipe = repr((options, SUPPORT_FLAGS)).encode()
    recipe += b"".join(header.read_bytes() for header in toolchain.headers)
    tree = CACHE / f"build-{hashlib.sha256(recipe).hexdigest()[:12]}"
    with jobs.locked(CACHE / "fetch.lock"):
        if not SOURCE.exists():
            print("Downloading MPICH's test suite", file=sys.stderr)
            jobs.prepare([Path(__file__).with_name("fetch"), CACHE])
    with jobs.locked(tree.with_suffix(".lock")):
        if not (tree / "ready").exists():
            print(f"Configuring the suite in {tree}", file=sys.stderr)
            shutil.rmtree(tree, ignore_errors=True)
            tree.mkdir()
            env = library_path(toolchain.library_path)
            jobs.prepare([SOURCE / "configure", *options], env, tree)
            for library in SUPPORT_LIBRARIES:
                jobs.prepare([*MAKE, SUPPORT_FLAGS], cwd=tree / library)
            (tree / "ready").touch()
    return tree


def build(directory: Path, programs: Iterable[str], partly: bool) -> None:
    """Builds `programs` and the rest of their directory, since some of them spawn others.

    `build.log` there tells of those that do not compile. With `partly`, they are not tried again.
    """
    with jobs.locked(directory / "build.lock"):
        if not (directory / "ready").exists():
            print(f"Building {directory}", file=sys.stderr)
            job = jobs.run([*MAKE, "-k", "all-am", *programs], 1800, {}, directory)
            (directory / "build.log").write_text(job.output)
            if partly or not job.failure():
                (directory / "ready").touch()
