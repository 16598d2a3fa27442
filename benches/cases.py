"""What is timed. Kernels are defined in programs/; sizes are bytes, or for matching messages."""

from dataclasses import dataclass

KIB = 1 << 10
MIB = 1 << 20
START = "start_to_exit"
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

    @property
    def argument(self) -> str:
        return f"{self.kernel}:{self.size}"

    def __str__(self) -> str:
        size = f":{self.size}" if self.size else ""
        ranks = f"@{self.ranks}" if self.ranks != 2 else ""
        return f"{self.family}/{self.kernel}{size}{ranks}"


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
