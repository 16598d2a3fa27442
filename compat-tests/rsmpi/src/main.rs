//! A program on the `mpi` crate, whose build script must find Cohort by its `mpicc`.

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive;
use mpi::traits::*;

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let (rank, size) = (world.rank(), world.size());
    let [left, right] = [size - 1, 1].map(|step| world.process_at_rank((rank + step) % size));
    let (received, status): (i32, _) = send_receive(&rank, &right, &left);
    assert_eq!((received, status.source_rank()), (left.rank(), left.rank()));
    let mut sum = 0;
    world.all_reduce_into(&received, &mut sum, SystemOperation::sum());
    assert_eq!(sum, (0..size).sum());
}
