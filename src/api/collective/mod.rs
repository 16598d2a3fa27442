//! Collective communication.

pub mod movement;
pub mod reduction;

use super::abi::Abi;
use super::args::{Address, Arg, Array, Count, Counts, Handle, Peer, TypeArg};
use super::kinds::{Comm, Datatype};
use crate::coll::{Blocks, Root};
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::{Class, Result};

#[inline(always)]
fn root_of(root: Arg<Peer>, comm: &Comm) -> Result<Root> {
    Ok(match (comm.team.is_inter(), root.value) {
        (true, Peer::Root) => Root::Me,
        (true, Peer::Null) => Root::Bystander,
        (true, _) => Root::Remote(root.below(comm.peer_count(), Class::Root)?),
        (false, _) => Root::Local(root.below(comm.size(), Class::Root)?),
    })
}

#[inline(always)]
fn is_root(root: Root, comm: &Comm) -> bool {
    root == Root::Me || root == Root::Local(comm.rank())
}

/// Whether `address` is `MPI_IN_PLACE` on a communicator that has such a thing.
#[inline(always)]
fn in_place(address: Address, comm: &Comm) -> bool {
    address.in_place && !comm.team.is_inter()
}

#[inline(always)]
fn ensure_apart(send: &Buffer, receive: &Buffer) -> Result {
    let same = !send.is_empty()
        && !receive.is_empty()
        && send.original_run().is_some_and(|start| receive.original_run() == Some(start));
    ensure!(!same, Buffer, "sendbuf and recvbuf are the same: pass MPI_IN_PLACE for that");
    Ok(())
}

/// The arguments that give a buffer per rank, which are checked only where they matter.
pub enum Spread<A: Abi> {
    Even(Address, Count, TypeArg<A>),
    /// Displacements count elements.
    Varied(Address, Counts, Counts, TypeArg<A>),
    /// Displacements count bytes.
    Typed(Address, Counts, Counts, Array<Handle<A, Datatype>>),
}

impl<A: Abi> Spread<A> {
    #[inline(always)]
    fn address(&self) -> Address {
        let (Self::Even(address, ..) | Self::Varied(address, ..) | Self::Typed(address, ..)) =
            *self;
        address
    }

    #[inline(always)]
    pub fn blocks(&self, ranks: usize, comm: &Comm) -> Result<Blocks> {
        match *self {
            Self::Even(address, count, datatype) => {
                let count = if ranks == 0 { 0 } else { count.get()? };
                let datatype = datatype.for_count(count)?.packed_in(comm.representation());
                let stride = datatype.extent().wrapping_mul(count as isize);
                if address.has_gaps() {
                    let block =
                        |rank| address.buffer(stride.wrapping_mul(rank as isize), count, datatype);
                    return (0..ranks).map(block).collect::<Result<_>>().map(Blocks::Alike);
                }
                Ok(Blocks::Regular { first: address.buffer(0, count, datatype)?, stride })
            }
            Self::Varied(address, ref counts, ref offsets, datatype) => {
                listed(address, counts, offsets, ranks, comm, true, |_| datatype)
            }
            Self::Typed(address, ref counts, ref offsets, ref types) => {
                let (name, types) = (types.name, types.read(ranks)?);
                listed(address, counts, offsets, ranks, comm, false, |rank| Arg {
                    value: types[rank],
                    name,
                })
            }
        }
    }
}

fn listed<A: Abi>(
    address: Address,
    counts: &Counts,
    offsets: &Counts,
    ranks: usize,
    comm: &Comm,
    in_elements: bool,
    datatype: impl Fn(usize) -> TypeArg<A>,
) -> Result<Blocks> {
    let mut blocks = Vec::with_capacity(ranks);
    for (rank, (value, offset)) in counts.read(ranks)?.zip(offsets.read(ranks)?).enumerate() {
        let count = Count(Arg { value, name: counts.name() }).get()?;
        let datatype = datatype(rank).for_count(count)?.packed_in(comm.representation());
        let unit = if in_elements { datatype.extent() } else { 1 };
        blocks.push(address.buffer((offset as isize).wrapping_mul(unit), count, datatype)?);
    }
    Ok(Blocks::Listed(blocks))
}
