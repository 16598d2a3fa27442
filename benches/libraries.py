"""Builds the benchmark programs for one MPI, and runs them on it."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import jobs
from cases import FORTRAN, MPI4PY, OPENMPI_ABI, STANDARD_ABI, START, C, Case
from samples import ANY, Samples, classify

SOURCES = Path(__file__).with_name("programs")
OUTPUT = jobs.ROOT / "target/bench"
PROGRAMS = {
    "measure": [
        "measure.c",
        "distance.c",
        "point_to_point.c",
        "datatypes.c",
        "collectives.c",
        "windows.c",
        "files.c",
        "objects.c",
        "bare.c",
    ],
    "network": ["network.c"],
    "start": ["start.c"],
    "footprint": ["footprint.c"],
}
COMPILE = ["cc", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-pthread"]

PEERS = {"mpich": "MPICH", "openmpi": "Open MPI", "mvapich": "MVAPICH", "intel": "Intel MPI"}
# mpi4py's wheel does not know the name of MVAPICH's library.
UNSERVED = {("MVAPICH", MPI4PY)}
CPUS = sorted(os.sched_getaffinity(0))[:2]
JOB_SECONDS = 120
# Starts are repeated for this long.
START_SECONDS = 0.3
# The share of a job's time that other work may take, and the kernel's error in seconds.
OTHERS_SHARE = 0.1
TICK_ERROR = 0.05
FOOTPRINT_RANKS = 64
FOOTPRINT_BLOCKS = [8, 64 << 10]


@dataclass(frozen=True)
class Toolchain:
    """An installation whose header and libraries the programs are built against."""

    prefix: Path
    flags: tuple[str, ...] = ("-lmpi",)

    def build(self, name: str) -> Path:
        variant = hashlib.sha256(repr(self.flags).encode()).hexdigest()[:8]
        program = OUTPUT / f"{self.prefix.name}-{variant}" / name
        newest = max(path.stat().st_mtime for path in [Path(__file__), *SOURCES.iterdir()])
        if not program.exists() or program.stat().st_mtime < newest:
            program.parent.mkdir(parents=True, exist_ok=True)
            lib = self.prefix / "lib"
            flags = [f"-I{self.prefix}/include", f"-L{lib}", f"-Wl,-rpath-link,{lib}", *self.flags]
            jobs.prepare([*COMPILE, *PROGRAMS[name], "-o", program, *flags], cwd=SOURCES)
        return program


def _toolchains(c: Path, fortran: Path, fortran_library: str = "-lmpifort") -> dict[str, Toolchain]:
    with_fortran = ("fortran.c", "fortran.f90", "-w", fortran_library, "-lmpi")
    return {
        **dict.fromkeys([C, STANDARD_ABI, OPENMPI_ABI], Toolchain(c)),
        FORTRAN: Toolchain(fortran, with_fortran),
        MPI4PY: Toolchain(c, ("-shared", "-fPIC", "-Wl,-Bsymbolic", "-lmpi")),
    }


@dataclass(frozen=True)
class Library:
    name: str
    prefix: Path
    # By interface.
    toolchains: dict[str, Toolchain]
    launcher_options: list[str] = field(default_factory=list)
    environment: jobs.Environment = field(default_factory=dict)

    def program(self, name: str, interface: str = C) -> Path:
        return self.toolchains[interface].build(name)

    def saved_samples(self) -> Path:
        """Named after the programs, so that samples of other code are never compared."""
        code = b"".join(self.program(name).read_bytes() for name in ("measure", "start"))
        digest = hashlib.sha256(code).hexdigest()[:12]
        return jobs.CACHE / "cohort-bench" / f"{self.prefix.name}-{digest}.json"

    def launch(self, ranks: int, program: str, *arguments: str, interface: str = C) -> jobs.Job:
        launcher = [f"{self.prefix}/bin/mpiexec", *self.launcher_options, "-n", str(ranks)]
        env = {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": self.prefix / "lib",
            **self.environment,
        }
        command = [self.program(program, interface)]
        if interface == MPI4PY:
            command[:0] = [jobs.peer_prefix("mpi4py") / "bin/python", SOURCES / "measure.py"]
            env["MPI4PY_LIBMPI"] = self.prefix / "lib/libmpi.so"
        job = jobs.run([*launcher, *command, *arguments], JOB_SECONDS, env)
        ours = f"library {self.prefix}/lib/" in job.output
        if failure := job.failure() or (None if ours else "another library served it"):
            sys.exit(f"{job.output[-2000:]}{self.name}: {program} {' '.join(arguments)}: {failure}")
        return job

    def measure(self, cases: list[Case], samples: Samples) -> None:
        """Adds samples of `cases` to `samples`."""
        for case in cases:
            if case.kernel == START:
                samples.add(case, ANY, *self._time_starts(case.ranks))
        batches: dict[tuple[int, str], dict[str, Case]] = {}
        for case in cases:
            if case.kernel != START and (self.name, case.interface) not in UNSERVED:
                batches.setdefault((case.ranks, case.interface), {})[case.argument] = case
        for (ranks, interface), batch in batches.items():
            # Building and installing are no part of the job.
            self.program("measure", interface)
            others = _others_seconds()
            with tempfile.NamedTemporaryFile() as shared:
                arguments = [shared.name, *map(str, CPUS), *batch]
                job = self.launch(ranks, "measure", *arguments, interface=interface)
            if (taken := _others_seconds() - others) > TICK_ERROR + OTHERS_SHARE * job.seconds:
                print(
                    f"Dropped a job of {self.name}: other work took {taken:.2f} s", file=sys.stderr
                )
                continue
            for argument, time, before, after in records(job, "sample"):
                # The cores may have moved during the sample.
                if (distance := classify(float(before))) == classify(float(after)):
                    samples.add(batch[argument], distance, float(time))

    def _time_starts(self, ranks: int) -> list[float]:
        seconds: list[float] = []
        while sum(seconds) < START_SECONDS:
            seconds.append(self.launch(ranks, "start").seconds)
        return [time * 1e6 for time in seconds]

    def footprint(self, block: int) -> float:
        """Megabytes that the largest rank holds after all-to-alls of `block` bytes per pair."""
        [[kibibytes]] = records(self.launch(FOOTPRINT_RANKS, "footprint", str(block)), "footprint")
        return int(kibibytes) * 1024 / 1e6


def _others_seconds() -> float:
    """A clock of the time for which the two CPUs worked for anything but our finished jobs."""
    ticks = 0
    for line in Path("/proc/stat").read_text().splitlines():
        name, *counts = line.split()
        if name in [f"cpu{cpu}" for cpu in CPUS]:
            user, nice, system, _idle, _waiting, _irq, _softirq, stolen = map(int, counts[:8])
            ticks += user + nice + system + stolen
    ours = os.times()
    return ticks / os.sysconf("SC_CLK_TCK") - ours.children_user - ours.children_system


def records(job: jobs.Job, kind: str) -> Iterator[list[str]]:
    return (line.split()[1:] for line in job.output.splitlines() if line.startswith(f"{kind} "))


def cohort(prefix: Path) -> Library:
    """Cohort runs the very binaries that MPICH and Intel MPI run."""
    wheel = jobs.peer_prefix("mpich-wheel")
    toolchains = _toolchains(wheel, jobs.peer_prefix("mpich"))
    toolchains[STANDARD_ABI] = Toolchain(wheel, ("-DMPI_ABI", "-lmpi_abi"))
    toolchains[OPENMPI_ABI] = Toolchain(jobs.peer_prefix("openmpi"))
    return Library("Cohort", prefix, toolchains)


def peer(key: str) -> Library:
    """A peer with its default settings, told only that the job has one node of two cores."""
    name, prefix = PEERS[key], jobs.peer_prefix(key)
    if key == "openmpi":
        options = ["--allow-run-as-root", "--oversubscribe", "--host", "localhost:2"]
        return Library(name, prefix, _toolchains(prefix, prefix, "-lmpi_mpifh"), options)
    if key == "mvapich":
        toolchains = _toolchains(prefix, prefix)
    else:
        toolchains = _toolchains(jobs.peer_prefix("mpich-wheel"), jobs.peer_prefix("mpich"))
    intel: jobs.Environment = {"I_MPI_ROOT": prefix, "I_MPI_FABRICS": "shm"}
    return Library(
        name, prefix, toolchains, jobs.HYDRA_ON_THIS_NODE, intel if key == "intel" else {}
    )
