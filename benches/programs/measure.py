"""Runs measure.c, built as a library, on kernels for two ranks that call mpi4py.

Usage: measure.py LIBRARY ARGUMENTS...
"""

import ctypes
import importlib
import sys
from collections.abc import Callable
from functools import cache

# The measuring program starts MPI. Only the benchmark's own environment has mpi4py.
importlib.import_module("mpi4py").rc(initialize=False, finalize=False)
WORLD = importlib.import_module("mpi4py.MPI").COMM_WORLD
MEASURE = ctypes.CDLL(sys.argv[1])
RANK, WRONG = ctypes.c_int.in_dll(MEASURE, "rank"), ctypes.c_bool.in_dll(MEASURE, "wrong")
# A kernel repeats its calls, since entering Python from C takes as long as one of them.
REPEATS = 16

Run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)


class Kernel(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("run", Run), ("unused", ctypes.c_void_p * 2))


@cache
def buffers(size: int) -> list["memoryview[float]"]:
    return [memoryview(bytearray(size)).cast("d") for _ in range(2)]


def round_trip(size: int) -> bool:
    (outgoing, incoming), other = buffers(size), 1 - RANK.value
    for repeat in range(REPEATS):
        outgoing[-1] = repeat
        if other:
            WORLD.Send(outgoing, other)
        WORLD.Recv(incoming, other)
        if not other:
            WORLD.Send(outgoing, other)
    return incoming[-1] == outgoing[-1]


def allreduce(size: int) -> bool:
    outgoing, incoming = buffers(size)
    for repeat in range(REPEATS):
        outgoing[-1] = repeat
        WORLD.Allreduce(outgoing, incoming)
    return incoming[-1] == 2 * outgoing[-1]


def object_exchange(size: int) -> bool:
    other = 1 - RANK.value
    messages = ({"step": repeat, "data": bytes(size)} for repeat in range(REPEATS))
    return all(WORLD.sendrecv(message, other) == message for message in messages)


def kernel(is_right: Callable[[int], bool]) -> Kernel:
    def run(size: int) -> int:
        if not is_right(size):
            WRONG.value = True
        return REPEATS

    return Kernel(is_right.__name__.encode(), Run(run))


KERNELS = (Kernel * 4)(*map(kernel, [round_trip, allreduce, object_exchange]))
ctypes.c_void_p.in_dll(MEASURE, "guest_kernels").value = ctypes.addressof(KERNELS)
ARGUMENTS = [argument.encode() for argument in sys.argv[1:]]
sys.exit(MEASURE.main(len(ARGUMENTS), (ctypes.c_char_p * (len(ARGUMENTS) + 1))(*ARGUMENTS)))
