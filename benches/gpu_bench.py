"""Times calls on device memory against Open MPI, at whichever of its settings suits each case."""

import argparse
import os
import sys
from collections import defaultdict
from pathlib import Path

import jobs

SOURCE = Path(__file__).with_name("programs") / "gpu.c"
OUTPUT = jobs.ROOT / "target/bench"
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self,sm,cuda_copy"
OPEN_MPI = "--allow-run-as-root --oversubscribe --mca opal_cuda_support 1"
OPEN_MPI_SETTINGS = ["--mca pml ob1 --mca btl self,smcuda", UCX, f"{UCX},cuda_ipc"]

# Microseconds, by case and bytes.
Times = dict[tuple[str, int], float]


def measure(prefix: Path, ranks: int, options: str = "") -> Times:
    program, lib = OUTPUT / f"gpu-{prefix.name}", prefix / "lib"
    flags = [f"-I{prefix}/include", f"-L{lib}", f"-Wl,-rpath-link,{lib}", "-lmpi"]
    OUTPUT.mkdir(parents=True, exist_ok=True)
    jobs.prepare(["cc", "-O2", SOURCE, "-o", program, *flags])
    env = {"LD_LIBRARY_PATH": os.pathsep.join([str(lib), os.environ.get("LD_LIBRARY_PATH", "")])}
    job = jobs.run([prefix / "bin/mpiexec", *options.split(), "-n", str(ranks), program], 120, env)
    jobs.check(f"{prefix.name} on {ranks} ranks {options}", job, job.failure())
    if job.failure() and not options:
        sys.exit(1)
    lines = [line.split() for line in job.output.splitlines() if line.startswith("case ")]
    return {(name, int(size)): float(time) for _, name, size, time in lines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="leave Open MPI out")
    parser.add_argument("--prefix", default=jobs.COHORT, help="the MPI to time")
    options = parser.parse_args()
    if not jobs.has_gpu():
        return
    cells: dict[tuple[str, int], list[str]] = defaultdict(list)
    for ranks in (2, 4):
        peers = [
            measure(jobs.peer_prefix("openmpi"), ranks, f"{OPEN_MPI} {setting}")
            for setting in OPEN_MPI_SETTINGS
            if not options.alone
        ]
        for case, time in measure(jobs.installed(options.prefix), ranks).items():
            best = min((times[case] for times in peers if case in times), default=None)
            cells[case] += [f"{time:,.0f}", f"{best:,.0f}" if best else ""]
    print("| Case | Bytes | Cohort, 2 ranks | Open MPI | Cohort, 4 ranks | Open MPI |")
    print("|---|--:|--:|--:|--:|--:|")
    for (name, size), row in sorted(cells.items()):
        print(f"| {name.replace('_', ' ')} | {size:,} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
