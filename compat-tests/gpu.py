#!/usr/bin/env python3
"""Tests device memory on a real GPU. A part is skipped if the machine lacks what it needs."""

import argparse
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jobs

HERE = Path(__file__).resolve().parent
PROGRAMS = jobs.ROOT / "tests/programs/gpu"
SCENARIOS = """queries reallocation reset crowd latecomers scans accumulates scattered adjoining
    threads overrun streams kernels"""
# The entries of MPICH's GPU lists, of its directory for CUDA, and those that it marks as for GPUs.
SUITE_ENTRIES = "mem(type)?=|gpu|pipeline|cuda/|pack_mpi_bottom"
SECONDS = 600

# Whether a job passed, or `None` for a part that was skipped.
Verdicts = Iterator[bool | None]


def lacks(what: str) -> Verdicts:
    print(f"SKIPPED: this machine has no {what}")
    yield None


@dataclass(frozen=True)
class Runner:
    prefix: Path
    scratch: Path

    def program(self, name: str) -> Path:
        program = self.scratch / name
        if not program.exists():
            flags = ["-O1", "-pthread", "-o", str(program)]
            jobs.prepare([self.prefix / "bin/mpicc", PROGRAMS / f"{name}.c", *flags])
        return program

    def job(self, ranks: int, *command: str | Path, **env: str) -> bool:
        launcher = [str(self.prefix / "bin/mpiexec"), "-n", str(ranks)]
        settings = {"COHORT_VERBOSE": "1", "COHORT_CUDA_IPC_LIMIT": str(64 << 20), **env}
        job = jobs.run([*launcher, *command], SECONDS, settings, self.scratch)
        name = " ".join([*(Path(word).name for word in command), f"on {ranks} ranks", *env])
        # With its PMI bootstrap, NVSHMEM uses only the launcher.
        failure = job.failure() if "pmi" in command else job.failure_on(self.prefix)
        return jobs.check(name, job, failure)

    def calls(self) -> Verdicts:
        calls = self.program("calls")
        for ranks in (2, 3, 8):
            yield self.job(ranks, calls, "all", "file")
        yield self.job(3, calls, "all", "file", COHORT_NODES="2")

    def scenarios(self) -> Verdicts:
        for scenario in SCENARIOS.split():
            yield self.job(3, self.program("scenarios"), scenario)
        yield self.job(7, self.program("scenarios"), "kernels")

    def sanitizer(self) -> Verdicts:
        if not shutil.which("compute-sanitizer"):
            yield from lacks("compute-sanitizer")
            return
        checked = ["compute-sanitizer", "--error-exitcode", "1"]
        yield self.job(2, *checked, self.program("calls"), "few", "file")
        yield self.job(2, *checked, self.program("scenarios"), "kernels")

    def python(self) -> Verdicts:
        if not all(map(importlib.util.find_spec, ("mpi4py", "cupy", "torch"))):
            yield from lacks("mpi4py, CuPy and PyTorch")
            return
        script = [sys.executable, str(HERE / "gpu_programs/arrays.py")]
        library = str(self.prefix / "lib/libmpi.so.12")
        for allocator in ("backend:native", "backend:cudaMallocAsync", "expandable_segments:True"):
            yield self.job(2, *script, MPI4PY_LIBMPI=library, PYTORCH_CUDA_ALLOC_CONF=allocator)

    def nvshmem(self) -> Verdicts:
        roots = [Path(entry, "nvidia/nvshmem") for entry in sys.path]
        root = next((root for root in roots if root.exists()), None)
        if not root or not shutil.which("nvcc"):
            yield from lacks("nvcc and NVSHMEM's wheel")
            return
        program, lib = self.scratch / "nvshmem", root / "lib"
        includes = [f"-I{root}/include", f"-I{self.prefix}/include"]
        libraries = [f"-L{lib}", "-l:libnvshmem_host.so.3", "-lnvshmem_device", "-lcuda"]
        flags = ["-rdc=true", "-arch=native", f"-Xlinker=-rpath={lib}", *includes, *libraries]
        jobs.prepare(["nvcc", HERE / "gpu_programs/nvshmem.cu", "-o", program, *flags])
        for bootstrap in ("unique-id", "pmi", "plug-in"):
            yield self.job(2, program, bootstrap, self.prefix / "lib")

    def suite(self) -> Verdicts:
        if not shutil.which("nvcc"):
            yield from lacks("nvcc")
            return
        options = ["--against", "cuda", "--prefix", str(self.prefix), "-j4", "-k", SUITE_ENTRIES]
        directories = ["coll", "datatype", "pt2pt", "rma", "impls"]
        job = jobs.run([HERE / "conformance.py", *options, *directories], 3 * SECONDS, {})
        print(job.output, end="")
        yield jobs.check("MPICH's GPU tests", job, job.failure())


def main() -> int:
    parts = ["calls", "scenarios", "sanitizer", "python", "nvshmem", "suite"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    parser.add_argument("--prefix", default=jobs.COHORT, help="the MPI to test")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part '{unknown.pop()}'")
    if not jobs.has_gpu():
        return jobs.conclude(0, 0, len(options.parts))
    with tempfile.TemporaryDirectory(prefix="gpu-") as scratch:
        runner = Runner(jobs.installed(options.prefix), Path(scratch))
        verdicts = [verdict for part in options.parts for verdict in getattr(runner, part)()]
    return jobs.conclude(*map(verdicts.count, (True, False, None)))


if __name__ == "__main__":
    sys.exit(main())
