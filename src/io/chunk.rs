//! An aggregator's work: moving all ranks' bytes in one chunk of a file with few system calls.

use std::ops::Range;

use super::at_least;
use super::storage::Storage;
use crate::datatype::Stripe;
use crate::ensure;
use crate::error::Result;

/// A stripe in a map: its offset in the chunk, length, count and stride, little-endian.
type Entry = [[u8; 4]; 4];

/// Says where a rank's bytes lie in the chunk that starts at `origin`.
pub fn map(stripes: impl Iterator<Item = Stripe>, origin: usize) -> Vec<u8> {
    let entry = |Stripe { offset, len, count, stride }| -> Entry {
        [offset as usize - origin, len, count, stride as usize].map(|n| (n as u32).to_le_bytes())
    };
    stripes.map(entry).collect::<Vec<_>>().into_flattened().into_flattened()
}

fn entries(maps: &[u8]) -> impl Iterator<Item = [usize; 4]> {
    let entries: &[Entry] = maps.as_chunks().0.as_chunks().0;
    entries.iter().map(|entry| entry.map(|bytes| u32::from_le_bytes(bytes) as usize))
}

/// The part of the chunk that `maps` reach.
fn reach(maps: &[u8]) -> Range<usize> {
    let reaches = entries(maps).map(|[at, len, count, stride]| at..at + (count - 1) * stride + len);
    reaches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}

/// Calls `visit` with each run's place in the chunk and in the ranks' data.
#[inline(always)]
fn each_run(maps: &[u8], mut visit: impl FnMut(Range<usize>, Range<usize>)) {
    let mut position = 0;
    for [at, len, count, stride] in entries(maps) {
        macro_rules! runs {
            ($len:expr) => {
                for run in 0..count {
                    let (at, position) = (at + run * stride, position + run * $len);
                    visit(at..at + $len, position..position + $len);
                }
            };
        }
        // A constant length makes each copy one instruction.
        match len {
            4 => runs!(4),
            8 => runs!(8),
            16 => runs!(16),
            _ => runs!(len),
        }
        position += count * len;
    }
}

/// A file keeps these buffers between calls, since fresh pages cost more than filling them.
#[derive(Default)]
pub struct Chunk {
    /// Every rank's, one after another.
    maps: Vec<u8>,
    data: Vec<u8>,
    /// The chunk as it is in the file.
    image: Vec<u8>,
    /// 1 for each byte of the image that a rank gave, and 0 in the holes.
    given: Vec<u8>,
}

impl Chunk {
    /// Room for the ranks' maps and data.
    pub fn prepare(&mut self, maps: usize, data: usize) -> (&mut [u8], &mut [u8]) {
        self.maps.resize(maps, 0);
        self.data.resize(data.max(self.data.len()), 0);
        (&mut self.maps, &mut self.data[..data])
    }

    pub fn write(&mut self, storage: &Storage, origin: usize) -> Result {
        let Range { mut start, end } = reach(&self.maps);
        let (image, given) = (at_least(&mut self.image, end)?, at_least(&mut self.given, end)?);
        let data = &self.data[..];
        given[start..].fill(0);
        each_run(
            &self.maps,
            #[inline(always)]
            |place, source| {
                image[place.clone()].copy_from_slice(&data[source]);
                given[place].fill(1);
            },
        );
        while start < end {
            let hole = start + length_before(0, &given[start..]);
            storage.write(origin + start, &image[start..hole])?;
            start = hole + length_before(1, &given[hole..]);
        }
        Ok(())
    }

    pub fn read(&mut self, storage: &Storage, origin: usize) -> Result {
        let Range { start, end } = reach(&self.maps);
        let (image, data) = (at_least(&mut self.image, end)?, &mut self.data[..]);
        let len = storage.read(origin + start, &mut image[start..])?;
        ensure!(len == end - start, Io, "the file shrank during a collective read");
        each_run(
            &self.maps,
            #[inline(always)]
            |source, place| data[place].copy_from_slice(&image[source]),
        );
        Ok(())
    }
}

fn length_before(byte: u8, bytes: &[u8]) -> usize {
    // SAFETY: the search stays within the slice.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), byte.into(), bytes.len()) };
    if found.is_null() { bytes.len() } else { found.addr() - bytes.as_ptr().addr() }
}
