"""How to run each application, and what it must print."""

import re
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jobs

LIBRARIES = f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
WATER_ENERGY = -76.408717638408
# Those of OpenCoarrays' tests that kill a rank need fault tolerance, and one is broken on any MPI.
BROKEN_COARRAYS = re.compile("image_fail|issue-488")
LARGE_COARRAYS = re.compile(
    "allocatable_p2p|issue-422-send-get|issue-493|sendget_convert|static_event|strided_sendget"
    "|sync_image_ring|sync_team|team_number"
)
TIMED_COARRAYS = re.compile("coarray_")


@dataclass(frozen=True)
class Installation:
    """Applications, with the MPICH that they were packaged with."""

    hydra: Path
    env: jobs.Environment


@dataclass(frozen=True)
class Application:
    name: str
    installation: Installation
    command: jobs.Command
    # Is given what the job printed, and then its `report`.
    is_right: Callable[[str], object]
    library: str = "libmpi.so.12"
    report: str | None = None
    ranks: int = 2
    runs: int = 1
    spawns: bool = False
    timed: bool = False
    env: jobs.Environment | None = None


def says(text: str, times: int = 1) -> Callable[[str], bool]:
    return lambda output: output.count(text) == times


def has_water_energy(output: str) -> bool:
    energy = re.search(r"Total DFT energy = +(\S+)", output)
    return energy is not None and abs(float(energy[1]) - WATER_ENERGY) < 1e-7


def from_conda() -> Iterator[Application]:
    prefix = jobs.peer_prefix("conda-apps")
    conda, python = Installation(prefix / "bin/mpiexec", {}), prefix / "bin/python"
    solved = says("norm=9363.483742", 4)
    yield Application(
        "PETSc, hypre, MUMPS, SuperLU", conda, [python, "solve.py"], solved, timed=True
    )
    equal = says("equal=True" + 4 * " 81913600")
    yield Application("HDF5, netCDF, PnetCDF", conda, [python, "parallel_io.py"], equal, timed=True)


def from_debian() -> Iterator[Application]:
    root = jobs.peer_prefix("debian-apps")
    programs, libraries = root / "usr/bin", root / LIBRARIES
    search = [libraries, libraries / "blas", libraries / "lapack", root / "usr/lib"]
    env: jobs.Environment = {
        "LD_LIBRARY_PATH": ":".join(map(str, search)),
        "NWCHEM_BASIS_LIBRARY": f"{root}/usr/share/nwchem/libraries/",
        "PYTHONPATH": root / "usr/lib/python3/dist-packages",
    }
    debian = Installation(programs / "mpiexec.hydra", env)
    on_mpich = partial(Application, installation=debian, timed=True)
    on_open_mpi = partial(Application, installation=debian, library="libmpi.so.40")

    for make, mpi, suffix in (on_mpich, "mpich", ""), (on_open_mpi, "openmpi", " for Open MPI"):
        for allocate in "01":
            yield make(
                f"NWChem{suffix}, ARMCI_USE_WIN_ALLOCATE={allocate}",
                command=[programs / f"nwchem.{mpi}", "h2o.nw"],
                is_right=has_water_energy,
                env={"ARMCI_USE_WIN_ALLOCATE": allocate},
            )
        yield make(
            f"ScaLAPACK{suffix}",
            command=[libraries / f"scalapack/{mpi}-tests/xdlu"],
            is_right=re.compile(
                r" 8 tests completed and passed.*\n +0 tests completed and failed"
            ).search,
            runs=10,
        )

    for program in sorted(libraries.glob("open-coarrays/mpich/bin/*-tests/*")):
        if not BROKEN_COARRAYS.match(program.name):
            yield on_mpich(
                f"OpenCoarrays {program.name}",
                command=[program],
                is_right=re.compile("Test passed", re.IGNORECASE).search,
                ranks=8 if LARGE_COARRAYS.match(program.name) else 2,
                timed=bool(TIMED_COARRAYS.match(program.name)),
            )

    yield on_open_mpi(
        "HPC Challenge for Open MPI",
        command=[programs / "hpcc"],
        is_right=lambda report: "Success=1" in report and "FAILED" not in report,
        report="hpccoutf.txt",
    )
    yield on_open_mpi(
        "NetPIPE for Open MPI",
        command=[programs / "NPopenmpi", "-i", "-n", "5", "-u", "1100000"],
        is_right=lambda output: "Integrity check passed" in output and "failed" not in output,
    )
    yield on_open_mpi(
        "mpi4py's tests for Open MPI",
        command=["/usr/bin/python3", root / "test/runtests.py", "--no-builddir"],
        is_right=lambda output: "OK" in output and "FAILED" not in output,
        spawns=True,
    )


def applications() -> list[Application]:
    return [*from_conda(), *from_debian()]
