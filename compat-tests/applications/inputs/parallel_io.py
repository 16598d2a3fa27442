"""Writes interleaved columns through HDF5, netCDF-4 and PnetCDF. Every rank reads all of them."""

import h5py
import netCDF4
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
values = numpy.arange(200 * 64.0).reshape(200, 64)
width = values.shape[1] // world.size
ours = slice(world.rank * width, (world.rank + 1) * width)
layouts = {"plain": {}, "compressed": {"chunks": (50, 16), "compression": "gzip"}}

with h5py.File("values.h5", "w", driver="mpio", comm=world) as file:
    for name, layout in layouts.items():
        dataset = file.create_dataset(name, values.shape, "f8", **layout)
        with dataset.collective:
            dataset[:, ours] = values[:, ours]
with h5py.File("values.h5", "r", driver="mpio", comm=world) as file:
    copies = [file[name][:] for name in layouts]

for kind in "NETCDF4", "NETCDF3_64BIT_DATA":
    with netCDF4.Dataset(f"{kind}.nc", "w", parallel=True, comm=world, format=kind) as file:
        for name, length in zip("yx", values.shape, strict=True):
            file.createDimension(name, length)
        variable = file.createVariable("values", "f8", ("y", "x"))
        variable.set_collective(True)
        variable[:, ours] = values[:, ours]
    with netCDF4.Dataset(f"{kind}.nc", parallel=True, comm=world) as file:
        copies.append(numpy.array(file["values"][:]))

equal = world.allreduce(all((copy == values).all() for copy in copies), MPI.LAND)
if world.rank == 0:
    print(f"equal={equal}", *(int(copy.sum()) for copy in copies))
