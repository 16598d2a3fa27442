"""Times two ranks over TCP on loopback, beside other MPIs and bare sockets; or over Soft-RoCE,
beside ib_write_lat."""

import argparse
import re
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

import jobs
import libraries
from libraries import Library

TRIPS = [8, 1 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 16 << 20]
CASES = [f"trip:{size}" for size in TRIPS] + [f"stream:{size}" for size in (8, 64 << 10, 1 << 20)]
# What keeps each peer off shared memory. Intel's wheel has no network layer.
ON_TCP = {
    "mpich": {
        "MPIR_CVAR_NOLOCAL": "1",
        "UCX_TLS": "tcp",
        "UCX_NET_DEVICES": "lo",
        "FI_PROVIDER": "tcp",
    },
    "openmpi": {
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "tcp,self",
        "OMPI_MCA_btl_tcp_if_include": "lo",
    },
}
BARE = "Bare sockets"

Samples = dict[tuple[str, str], list[float]]


def measure(library: Library, cases: list[str], samples: Samples) -> None:
    job = library.launch(2, "network", *map(str, libraries.CPUS), *cases)
    for way, case, *times in libraries.records(job, "sample"):
        samples[library.name if way == "mpi" else BARE, case] += map(float, times)


def cohort_on(prefix: Path, network: str) -> Library:
    settings = {"COHORT_NODES": "2", "COHORT_NETWORK": network}
    return replace(libraries.cohort(prefix), environment=settings)


def over_tcp(prefix: Path, peers: list[str], rounds: int) -> None:
    jobs.prepare(["ip", "link", "set", "lo", "up"])
    # With 127.0.0.1 alone, getaddrinfo(AI_ADDRCONFIG) finds no IPv4 address.
    jobs.prepare(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"])
    contestants = [cohort_on(prefix, "tcp")]
    for key in peers:
        peer = libraries.peer(key)
        contestants.append(replace(peer, environment=ON_TCP[key]))
    samples: Samples = defaultdict(list)
    for library in contestants * rounds:
        measure(library, CASES, samples)
    names = [BARE, *(library.name for library in contestants)]
    print("| Microseconds per message |", " | ".join(names), "|\n|---" + "|--:" * len(names) + "|")
    for case in CASES:
        print(f"| {case} |", " | ".join(f"{median(samples[n, case]):.1f}" for n in names), "|")


def ib_write_lat() -> float:
    def end(cpu: int) -> list[str]:
        return ["taskset", "-c", str(cpu), "ib_write_lat", "-F", "-x1", "-s8", "-n1000"]

    with subprocess.Popen(end(libraries.CPUS[0]), stdout=subprocess.DEVNULL):
        while (job := jobs.run([*end(libraries.CPUS[1]), "127.0.0.1"], 60, {})).status != 0:
            if "Couldn't connect" not in job.output:
                sys.exit(job.output)
            time.sleep(0.2)
    # The columns are bytes, iterations, minimum, maximum and median.
    return float(re.findall(r"^ *8 +1000 +\S+ +\S+ +(\S+)", job.output, re.MULTILINE)[0])


def over_soft_roce(prefix: Path, rounds: int) -> None:
    samples: Samples = defaultdict(list)
    theirs = []
    for _ in range(rounds):
        measure(cohort_on(prefix, "verbs"), CASES[:1], samples)
        theirs.append(ib_write_lat())
    ours = median(samples["Cohort", CASES[0]])
    print(f"8 bytes, one way: Cohort {ours:.1f} us, ib_write_lat {median(theirs):.1f} us")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("network", nargs="?", choices=["tcp", "verbs"], default="tcp")
    add("--peers", nargs="*", choices=ON_TCP, default=list(ON_TCP))
    add("--rounds", type=int, default=3)
    add("--prefix", default=jobs.COHORT)
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    prefix = jobs.installed(options.prefix)
    if options.inside and options.network == "tcp":
        over_tcp(prefix, options.peers, options.rounds)
    elif options.inside:
        over_soft_roce(prefix, options.rounds)
    else:
        # Downloads need the real network, and the guest compiles slowly.
        peers = options.peers if options.network == "tcp" else []
        for library in [libraries.cohort(prefix), *map(libraries.peer, peers)]:
            library.program("network")
        again = ["env", f"PYTHONPATH={jobs.ROOT}/compat-tests", "python3", *sys.argv, "--inside"]
        if options.network == "verbs":
            return jobs.with_soft_roce(again)
        return subprocess.call(["unshare", "--map-root-user", "--net", *again])
    return 0


if __name__ == "__main__":
    sys.exit(main())
