//! The memory that an order's addresses refer to, as whoever carries it out reaches it.

use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::ptr::{with_exposed_provenance_mut, without_provenance};
use std::vec;

use smallvec::SmallVec;

use super::order::Place;
use crate::cuda::{self, Gpu, Move};
use crate::error::Result;
use crate::os::copy;
use crate::os::foreign::{Foreign, Stretch};

pub trait Space {
    fn read(&self, place: Place, out: &mut [u8]) -> io::Result<()>;
    fn write(&self, place: Place, data: &[u8]) -> io::Result<()>;

    /// The bytes themselves, where they need not be copied.
    fn in_place<'order>(&self, _place: Place) -> Option<&'order mut [u8]> {
        None
    }

    /// The GPU and the address, if the place is one run in its memory.
    fn device_run(&self, _place: Place) -> Option<(Gpu, usize)> {
        None
    }
}

/// This process's memory. Orders have been checked against the window's bounds.
pub struct Own;

fn own_bytes<'order>(Stretch { address, len }: Stretch) -> &'order mut [u8] {
    // SAFETY: the program has exposed these bytes, and keeps conflicting accesses apart.
    unsafe { std::slice::from_raw_parts_mut(with_exposed_provenance_mut(address), len) }
}

#[inline(always)]
fn gpu_at(address: usize) -> Option<Result<Gpu>> {
    cuda::locate(without_provenance(address)).transpose()
}

fn gpu_of(place: Place) -> Option<Result<Gpu>> {
    gpu_at(place.stretches().next()?.address)
}

/// An order fits a staging slot, so it is never gathered in parts.
fn gather(place: Place<'_>) -> impl Fn(Range<usize>, usize) -> vec::IntoIter<Move> {
    move |range, mut packed| {
        assert_eq!(range, 0..place.len);
        let pack = |Stretch { address, len }| {
            packed += len;
            Move::run(address, packed - len, len)
        };
        place.stretches().map(pack).collect::<Vec<_>>().into_iter()
    }
}

impl Space for Own {
    #[inline]
    fn read(&self, place: Place, mut out: &mut [u8]) -> io::Result<()> {
        match self.in_place(place) {
            Some(bytes) if bytes.len() < copy::WORTHWHILE => out.copy_from_slice(bytes),
            Some(bytes) => copy::overwrite(out, bytes),
            None => match gpu_of(place) {
                // SAFETY: as for `own_bytes`.
                Some(gpu) => cuda::defer(
                    gpu.and_then(|gpu| unsafe { gpu.download(None, 0, out, gather(place)) }),
                ),
                None => {
                    place.stretches().try_for_each(|stretch| out.write_all(own_bytes(stretch)))?
                }
            },
        }
        Ok(())
    }

    #[inline]
    fn write(&self, place: Place, mut data: &[u8]) -> io::Result<()> {
        match self.in_place(place) {
            Some(bytes) => bytes.copy_from_slice(data),
            None => match gpu_of(place) {
                // SAFETY: as for `own_bytes`.
                Some(gpu) => cuda::defer(
                    gpu.and_then(|gpu| unsafe { gpu.upload(0, data, true, gather(place)) }),
                ),
                None => {
                    place.stretches().try_for_each(|stretch| data.read_exact(own_bytes(stretch)))?
                }
            },
        }
        Ok(())
    }

    #[inline]
    fn in_place<'order>(&self, place: Place) -> Option<&'order mut [u8]> {
        place.contiguous().filter(|stretch| gpu_at(stretch.address).is_none()).map(own_bytes)
    }

    fn device_run(&self, place: Place) -> Option<(Gpu, usize)> {
        let address = place.contiguous()?.address;
        Some((gpu_at(address)?.ok()?, address))
    }
}

/// The kernel pins pages anew for each stretch. For more than this, waking the helper is quicker.
const FEW: usize = 64;
/// The error for a place that has more.
pub const TOO_SCATTERED: ErrorKind = ErrorKind::ArgumentListTooLong;

fn few_stretches(place: Place) -> io::Result<SmallVec<[Stretch; FEW]>> {
    let stretches: SmallVec<_> = place.stretches().take(FEW + 1).collect();
    if stretches.len() <= FEW { Ok(stretches) } else { Err(TOO_SCATTERED.into()) }
}

impl Space for Foreign {
    fn read(&self, place: Place, out: &mut [u8]) -> io::Result<()> {
        Self::read(*self, &few_stretches(place)?, out)
    }

    fn write(&self, place: Place, data: &[u8]) -> io::Result<()> {
        Self::write(*self, &few_stretches(place)?, data)
    }
}
