#!/usr/bin/env python3
"""Runs jobs over a Soft-RoCE device, in an emulated machine. Arguments select entries of MPICH's
suite as for conformance.py; `pt2pt coll rma` takes hours."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import jobs

HERE = Path(__file__).resolve().parent
PROGRAMS = jobs.ROOT / "target/verbs"
PORT = Path("/sys/class/infiniband/rxe0/ports/1")
SHORT_SLICE = ["pt2pt", "coll", "rma", "-k", r"/(bsend1|eagerdt|allred4|coll4|accfence1|test2) "]
SECONDS = 600
ON_VERBS = {"COHORT_NODES": "2", "COHORT_NETWORK": "verbs"}
# What nodes.c's `remapped` moves, in packets of the device's MTU.
REMAPPED_PACKETS = 4 * (3 << 20) // 4096


def locking(kibibytes: int) -> jobs.Command:
    """Limits locked memory, even for root."""
    return ["setpriv", "--bounding-set=-ipc_lock", "prlimit", f"--memlock={kibibytes << 10}"]


def counter(name: str) -> int:
    return int((PORT / "hw_counters" / name).read_text())


def loopback_bytes() -> int:
    """Only TCP counts here, since Soft-RoCE hands its own packets over directly."""
    return int(Path("/sys/class/net/lo/statistics/rx_bytes").read_text())


def check(
    name: str,
    command: str,
    holds: Callable[[jobs.Job], bool] = lambda job: job.status == 0,
    env: jobs.Environment = ON_VERBS,
    wrapper: jobs.Command = (),
) -> bool:
    ranks, program, *arguments = command.split()
    launcher = [*wrapper, jobs.COHORT / "bin/mpiexec", "-n", ranks]
    job = jobs.run([*launcher, PROGRAMS / program, *arguments], SECONDS, env)
    return jobs.check(name, job, None if holds(job) else job.failure() or "not as expected")


def check_carrier(
    name: str,
    by_verbs: bool,
    env: jobs.Environment,
    warnings: int = 0,
    wrapper: jobs.Command = (),
) -> bool:
    """Sends remapped buffers, and has the counters say what carried them."""
    packets, by_tcp = counter("rcvd_pkts"), loopback_bytes()

    def holds(job: jobs.Job) -> bool:
        carriers = (
            counter("rcvd_pkts") - packets >= REMAPPED_PACKETS,
            loopback_bytes() - by_tcp > 1e6,
        )
        said = len(re.findall("^cohort:", job.output, re.MULTILINE))
        return job.status == 0 and carriers == (by_verbs, not by_verbs) and said == warnings

    return check(name, "2 nodes remapped", holds, env, wrapper)


def in_guest(suite: list[str]) -> int:
    def names_peer(job: jobs.Job) -> bool:
        return job.status != 0 and "cannot reach rank 1" in job.output

    results = [
        check_carrier("verbs are the default", True, {"COHORT_NODES": "2"}),
        check_carrier("TCP can be forced", False, {**ON_VERBS, "COHORT_NETWORK": "tcp"}),
        check_carrier("little locked memory", True, ON_VERBS, 1, locking(256)),
        check_carrier("too little for verbs", False, {"COHORT_NODES": "2"}, 3, locking(16)),
        check("random messages", "3 random_messages 1 12", env={**ON_VERBS, "COHORT_NODES": "3"}),
        check("sleeping and waking", "2 pressure sleeping"),
        check("a dead peer is named", "2 nodes hang_up", names_peer),
    ]
    packets = counter("rcvd_pkts")
    command: jobs.Command = [HERE / "conformance.py", "-j1", *suite]
    results.append(subprocess.call(command, env={**os.environ, **ON_VERBS}) == 0)
    print(f"The device received {counter('rcvd_pkts') - packets} packets for the suite")
    return jobs.conclude(results.count(True), results.count(False))


def main() -> int:
    suite = sys.argv[1:] or SHORT_SLICE
    if suite[0] == "--in-guest":
        return in_guest(suite[1:])
    PROGRAMS.mkdir(exist_ok=True)
    for name in ["nodes", "pressure", "random_messages"]:
        source = jobs.ROOT / f"tests/programs/{name}.c"
        jobs.prepare(
            [jobs.installed(jobs.COHORT) / "bin/mpicc", "-O2", "-o", PROGRAMS / name, source]
        )
    jobs.prepare([HERE / "conformance.py", "--build-only", *suite])
    return jobs.with_soft_roce([HERE / "verbs.py", "--in-guest", *suite])


if __name__ == "__main__":
    sys.exit(main())
