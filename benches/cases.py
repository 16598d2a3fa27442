"""What is timed. Kernels are defined in programs/; sizes are bytes, or for matching messages."""

import random
from dataclasses import dataclass, replace

KIB = 1 << 10
MIB = 1 << 20
START = "start_to_exit"
# How a program reaches MPI. With the two other ABIs, each peer still runs its own C binary.
C, STANDARD_ABI, OPENMPI_ABI, FORTRAN, MPI4PY = (
    "c",
    "standard_abi",
    "openmpi_abi",
    "fortran",
    "mpi4py",
)
# The kernels of bare.c, each with the kernels that move the same bytes between two ranks.
BARE = {
    "bare_round_trip": "round_trip wildcard_trip synchronous_trip",
    "bare_stream": "stream",
    "bare_relay": "bcast reduce gather gatherv scatter scatterv scan",
    "bare_exchange": "persistent_exchange partitions column face indexed particles barrier"
    " allreduce iallreduce persistent_allreduce allgather allgatherv alltoall alltoallv"
    " reduce_scatter",
}
WINDOW_SIZES = {
    "put": [8, 200_000],
    "get": [8, 200_000],
    "accumulate": [8, 200_000],
    "fetch_add": [8],
    "fence": [8, 200_000],
}


@dataclass(frozen=True)
class Case:
    family: str
    kernel: str
    size: int
    ranks: int
    # "unaligned", or "cold" for buffers that no cache holds.
    placement: str = ""
    interface: str = C

    @property
    def argument(self) -> str:
        return f"{self.kernel}:{self.size}:{self.placement}"

    @property
    def bare(self) -> "Case | None":
        """The same traffic outside MPI."""
        kernel = next((bare for bare, like in BARE.items() if self.kernel in like.split()), None)
        if kernel is None or self.ranks != 2:
            return None
        return Case(self.family, kernel, max(self.size, 8), 2, self.placement)

    def __str__(self) -> str:
        size = f":{self.size}" if self.size else ""
        ranks = f"@{self.ranks}" if self.ranks != 2 else ""
        notes = [note for note in (self.placement, self.interface) if note not in ("", C)]
        return ",".join([f"{self.family}/{self.kernel}{size}{ranks}", *notes])


def _family(name: str, ranks: int = 2, **kernels: list[int]) -> list[Case]:
    return [Case(name, kernel, size, ranks) for kernel, sizes in kernels.items() for size in sizes]


CASES = [
    *_family("latency", round_trip=[8, 64, 200, 1000, 4 * KIB, 12_000]),
    *_family("rate", stream=[8, 104, KIB], two_way_stream=[8, 400]),
    *_family(
        "bandwidth",
        round_trip=[64 * KIB, 200_000, MIB, 6_000_000, 16 * MIB],
        stream=[32 * KIB, 500_000],
        halo=[8000, 128 * KIB, 2_000_000],
    ),
    *_family("matching", posted=[30, 300, 3000], unexpected=[30, 300, 3000]),
    *_family(
        "types",
        column=[800, 24_000, 400_000],
        face=[16 * KIB, MIB],
        indexed=[4000, 480_000],
        particles=[32_000, 2_000_000],
    ),
    *_family(
        "collectives",
        barrier=[0],
        bcast=[8, 4000, 256 * KIB, 16 * MIB],
        reduce=[8, 8000, MIB],
        allreduce=[8, KIB, 160_000, 2_000_000, 16 * MIB],
        gather=[8, 100_000],
        scatter=[8, 100_000],
        allgather=[8, 12_000, MIB],
        alltoall=[8, 4 * KIB, 300_000, 4 * MIB],
        reduce_scatter=[8, 64 * KIB, 3_000_000],
        scan=[8, 80_000],
        iallreduce=[8, 160_000],
    ),
    *_family(
        "windows",
        ranks=2,
        **{
            f"{flavor}_{operation}": sizes
            for flavor in ("allocated", "shared", "created", "dynamic")
            for operation, sizes in WINDOW_SIZES.items()
        },
    ),
    *_family(
        "crowded",
        ranks=8,
        barrier=[0],
        allreduce=[8, 160_000],
        bcast=[8, MIB],
        allgather=[1000],
        alltoall=[200, 64 * KIB],
        halo=[8000],
    ),
    *_family(
        "files",
        write_slabs=[4 * KIB, 4 * MIB],
        write_rows=[64 * KIB, 4 * MIB],
        write_cells=[8 * KIB, 256 * KIB],
    ),
    *_family("threads", threads_one=[8, KIB], threads_two=[8]),
    *_family("partitioned", partitions=[KIB, 64 * KIB, 2 * MIB]),
    *_family("communicators", dup=[0], split=[0]),
    Case("start-up", START, 0, 2),
    Case("start-up", START, 0, 8),
]

_PLACED = [
    *_family("latency", round_trip=[200, 6000]),
    *_family("bandwidth", round_trip=[100_000, 3_000_000]),
    *_family("collectives", allreduce=[2000, 500_000], bcast=[100_000]),
]
_IN_EVERY_LANGUAGE = [
    *_family("latency", round_trip=[8, 2000]),
    *_family("bandwidth", round_trip=[300_000]),
    *_family("collectives", allreduce=[8, 100_000]),
]
_WIDER = [
    *_family(
        "latency", wildcard_trip=[8, 2000], synchronous_trip=[8], persistent_exchange=[8, 3000]
    ),
    *_family("bandwidth", synchronous_trip=[100_000], persistent_exchange=[100_000]),
    *_family(
        "collectives",
        gatherv=[8, 30_000],
        scatterv=[8, 30_000],
        allgatherv=[8, 30_000],
        alltoallv=[8, 30_000],
        persistent_allreduce=[8, 30_000],
    ),
    *_family("crowded", ranks=3, barrier=[0], allreduce=[8, 50_000], alltoallv=[2000], halo=[8000]),
    *_family("crowded", ranks=32, barrier=[0], allreduce=[8], bcast=[50_000], halo=[2000]),
    *(replace(case, placement=place) for place in ("unaligned", "cold") for case in _PLACED),
    *(
        replace(case, interface=interface)
        for interface in (STANDARD_ABI, OPENMPI_ABI, FORTRAN, MPI4PY)
        for case in _IN_EVERY_LANGUAGE
    ),
    Case("latency", "object_exchange", 200, 2, interface=MPI4PY),
]


def _granule(case: Case) -> int:
    """What a kernel's size must be a multiple of."""
    if case.family == "files":
        return min(case.size, 2 * KIB)
    kernels = {"face": 256, "particles": 32, "partitions": 128, "posted": 1, "unexpected": 1}
    return kernels.get(case.kernel, 8)


def drawn(seed: int) -> list[Case]:
    """More cases, with each size drawn from within a factor of 1.33 of its usual one."""
    dice = random.Random(seed)

    def vary(case: Case) -> Case:
        granules = round(case.size * 1.33 ** dice.uniform(-1, 1) / _granule(case))
        return replace(case, size=granules * _granule(case))

    families = [case.family for case in CASES]
    return sorted(map(vary, CASES + _WIDER), key=lambda case: families.index(case.family))
