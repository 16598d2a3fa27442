//! Giving the ranks of a new window or file some memory in common.

use std::os::fd::AsFd;
use std::time::Duration;

use super::collectively;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error::{Doing, Result};
use crate::os::handover::{self, Giver};
use crate::os::memory::SharedMemory;
use crate::p2p::{Mode, Status, poll_once};
use crate::{ensure, error};

/// How long rank 0 waits for a taker before it makes progress again.
const GLANCE: Duration = Duration::from_millis(1);
/// The tag with which a rank tells rank 0 that it could not come for the memory.
pub const ABSENT: u32 = 0;

/// Collective on `parent`, whose duplicate is `comm`. It may fail on some ranks only, but leaves
/// none waiting.
pub fn share_memory(parent: &Comm, comm: &Comm, size: usize) -> Result<SharedMemory> {
    let create = || SharedMemory::create(size).doing("create shared memory");
    let file = match comm.rank() {
        _ if comm.size() == 1 => create()?,
        0 => {
            let ready =
                create().and_then(|file| Ok((file, Giver::listen().doing("open a Unix socket")?)));
            announce(parent, ready.as_ref().map_or(0, |(_, giver)| giver.name))?;
            let (file, giver) = ready?;
            give_to_all(comm, &giver, &file)?;
            file
        }
        _ => {
            let name = announce(parent, 0)?;
            ensure!(name != 0, Other, "rank 0 could not make shared memory");
            handover::take(&handover::address(name))
                .doing("get shared memory from rank 0")
                .inspect_err(|_| _ = comm.channel.send(Mode::Standard, 0, ABSENT, &Buffer::EMPTY))?
        }
    };
    SharedMemory::map(file, size)
        .map_err(|error| error!(NoMem, "could not map {size} bytes: {error}"))
}

/// Gives everyone rank 0's `name`.
fn announce(comm: &Comm, name: u128) -> Result<u128> {
    let words = [name as u64, (name >> 64) as u64];
    let words = collectively(comm, async |call| call.broadcast_words(&words, 0).await)?;
    Ok(u128::from(words[0]) | u128::from(words[1]) << 64)
}

fn give_to_all(comm: &Comm, giver: &Giver, file: impl AsFd) -> Result {
    for _ in 1..comm.size() {
        loop {
            if giver.has_taker_within(GLANCE) {
                break giver.give(file.as_fd()).doing("pass shared memory to a rank")?;
            }
            poll_once();
            if comm.channel.probe(None, Some(ABSENT)).is_some() {
                break comm.channel.receive(
                    None,
                    Some(ABSENT),
                    Buffer::EMPTY,
                    &mut Status::default(),
                )?;
            }
        }
    }
    Ok(())
}
