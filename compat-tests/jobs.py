"""Finds MPI installations and runs jobs on them, for every runner and for the benchmarks."""

import fcntl
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COHORT = ROOT / "target/prefix"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

# Keeps the mpiexec of MPICH, MVAPICH or Intel MPI on loopback, and away from ssh.
HYDRA_ON_THIS_NODE = ["-launcher", "fork", "-hosts", "127.0.0.1"]
# How long a launcher has to end its ranks once it is told to.
GRACE_SECONDS = 5

Command = Sequence[str | Path]
Environment = Mapping[str, str | Path]


@dataclass(frozen=True)
class Job:
    """A finished command. `output` holds both of its streams."""

    status: int
    output: str
    seconds: float
    timed_out: bool

    def failure(self) -> str | None:
        if self.timed_out:
            return "timed out"
        return f"exit status {self.status}" if self.status else None

    def failure_on(self, prefix: Path) -> str | None:
        """Also fails a job unless the line that COHORT_VERBOSE=1 asks for names `prefix`."""
        lines = self.output.splitlines()
        named = any(line.startswith("cohort:") and f"{prefix}/lib/" in line for line in lines)
        return self.failure() or (None if named else f"did not run on {prefix}/lib")


def run(command: Command, seconds: float, env: Environment, cwd: Path | None = None) -> Job:
    """Runs `command` with `env` added to the environment, and ends it after `seconds`."""
    environment = {**os.environ, **{name: str(value) for name, value in env.items()}}
    # A file, since a rank that outlives its launcher would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            cwd=cwd,
        )
        # Popen's own time-out polls, which would blur the time of a short job.
        watchdog = threading.Timer(seconds, _end, [process])
        watchdog.daemon = True
        watchdog.start()
        status = process.wait()
        elapsed = time.perf_counter() - start
        watchdog.cancel()
        output.seek(0)
        return Job(status, output.read().decode(errors="replace"), elapsed, elapsed >= seconds)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    time.sleep(GRACE_SECONDS)
    process.kill()


def prepare(command: Command, env: Environment | None = None, cwd: Path | None = None) -> str:
    """Runs a step that everything after it depends on. Returns its output or exits with it."""
    job = run(command, 1800, env or {}, cwd)
    if failure := job.failure():
        sys.exit(f"{job.output}{command[0]}: {failure}")
    return job.output


def peer_prefix(name: str) -> Path:
    """Where another MPI is installed; `mpi-prefix` lists the names."""
    return Path(prepare([ROOT / "compat-tests/mpi-prefix", name]).splitlines()[-1])


def with_soft_roce(command: Command) -> int:
    """Runs `command` in a machine that has an RDMA device, and sees this checkout and the cache."""
    guest = {"ROCE_SHARE": f"{ROOT}:{CACHE}", "ROCE_ENV": "XDG_CACHE_HOME", "ROCE_TIMEOUT": "0"}
    return subprocess.call([ROOT / "compat-tests/with-soft-roce", *command], env=guest | os.environ)


def installed(prefix: str | Path) -> Path:
    """The absolute form of the prefix under test."""
    if not Path(prefix, "bin/mpiexec").exists():
        sys.exit(f"{prefix} holds no bin/mpiexec: run make first")
    return Path(prefix).resolve()


def has_gpu() -> bool:
    """Says so if there is none."""
    probe = "import ctypes; exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    if absent := run([sys.executable, "-c", probe], 60, {}).failure():
        print("skipped: CUDA finds no GPU on this machine")
    return not absent


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps out other threads and other checkouts that lock the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def check(name: str, job: Job, failure: str | None) -> bool:
    """Prints whether a job passed, with the end of its output if it did not."""
    print(f"FAILED {name}: {failure}" if failure else f"ok {name} ({job.seconds:.1f} s)")
    for line in job.output.splitlines()[-20:] if failure else []:
        print(f"    {line}")
    sys.stdout.flush()
    return not failure


def conclude(passed: int, failed: int, skipped: int = 0) -> int:
    """Prints a runner's last line and returns its exit status."""
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0
