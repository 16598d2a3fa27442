"""Passes CuPy's arrays and PyTorch's tensors through mpi4py, which starts MPI before CUDA."""

from importlib import import_module
from typing import Any

MPI, cupy, torch = map(import_module, ("mpi4py.MPI", "cupy", "torch"))
WORLD = MPI.COMM_WORLD


def check(numbers: Any) -> None:
    """`numbers` is a float array on the GPU, with the same values on every rank."""
    rank, size = WORLD.rank, WORLD.size
    ours, theirs, total, shared = numbers + rank, numbers * 0, numbers * 0, numbers * rank
    torch.cuda.synchronize()
    WORLD.Sendrecv(ours, (rank + 1) % size, recvbuf=theirs)
    WORLD.Allreduce(ours, total)
    WORLD.Ibcast(shared, root=1).Wait()
    assert (theirs == numbers + (rank - 1) % size).all()
    assert (total == numbers * size + sum(range(size))).all()
    assert (shared == numbers).all()


for count in (1, 1000, 100_000, 3_000_000):
    check(cupy.arange(count, dtype="float64"))
    check(torch.arange(count, dtype=torch.float32, device="cuda"))
