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
            env = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, toolchain.library_path))}
            jobs.prepare([SOURCE / "configure", *options], env, tree)
            for library in SUPPORT_LIBRARIES:
                jobs.prepare([*MAKE, SUPPORT_FLAGS], cwd=tree / library)
            (tree / "ready").touch()
    return tree


def build(directory: Path, programs: Iterable[str], partly: bool) -> None:
    """Builds `programs` and the rest of their directory, since some of them spawn others.

    With `partly`, those that do not compile are left out.
    """
    with jobs.locked(directory / "build.lock"):
        if not (directory / "ready").exists():
            print(f"Building {directory}", file=sys.stderr)
            jobs.prepare([*MAKE, *["-i"] * partly, "all-am", *programs], cwd=directory)
            (directory / "ready").touch()
