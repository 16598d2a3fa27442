//! The packets of a connection: a seal, a head and a payload, in little-endian words.
//!
//! Only a packet that is written into a ring needs its seal. No device promises the order in which
//! it writes bytes, so the reader takes a slot for whole when the seal fits the rest.

use std::sync::atomic::{Ordering::Acquire, fence};

const WORD: usize = 8;
pub const HEAD: usize = 2 * WORD;
/// The longest packet that is sent, and the longest that is written into a ring.
pub const BUFFER: usize = 8 << 10;
pub const SLOT: usize = 256;
/// How many numbered packets may be unread.
pub const WINDOW: u32 = 32;
pub const RING: usize = WINDOW as usize * SLOT;

/// The first two are the stream, and are numbered in a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bytes,
    /// The next bytes are to be read from the sender's memory, which the payload describes.
    Loan,
    /// All packets below this number have been read.
    Credit,
    /// The loan has been read.
    Repaid,
    /// The loan's bytes must be sent after all.
    Declined,
    /// As `Credit`; and the reader may sleep, from which a write into its ring would not wake it.
    Doze,
    /// Wakes its receiver.
    Nudge,
}

#[derive(Clone, Copy)]
pub struct Head {
    pub kind: Kind,
    pub number: u32,
    pub len: usize,
}

impl Head {
    fn from_word(word: u64) -> Option<Self> {
        use Kind::*;
        let kind =
            *[Bytes, Loan, Credit, Repaid, Declined, Doze, Nudge].get((word >> 48) as usize)?;
        Some(Self { kind, number: word as u32, len: (word >> 32) as u16 as usize })
    }

    fn to_word(self) -> u64 {
        (self.kind as u64) << 48 | (self.len as u64) << 32 | u64::from(self.number)
    }

    /// The length of the whole packet.
    pub fn extent(self) -> usize {
        HEAD + self.len.next_multiple_of(WORD)
    }

    pub fn write(self, packet: &mut [u8]) {
        packet[WORD..HEAD].copy_from_slice(&self.to_word().to_le_bytes());
    }

    pub fn read(packet: &[u8]) -> Option<Self> {
        let head = Self::from_word(u64::from_le_bytes(*packet.as_chunks().0.get(1)?))?;
        (head.extent() <= packet.len()).then_some(head)
    }
}

fn seal_of(words: impl Iterator<Item = u64>) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    words.fold(ODD, |seal, word| (seal ^ word).wrapping_mul(ODD).rotate_left(29))
}

pub fn seal(packet: &mut [u8]) {
    let (seal, words) = packet.as_chunks_mut().0.split_first_mut().expect("a packet has a head");
    *seal = seal_of(words.iter().map(|&word| u64::from_le_bytes(word))).to_le_bytes();
}

/// The head of the packet in a ring's slot, if it is whole and has that number.
///
/// # Safety
/// The slot is aligned and readable. The device may be writing it.
pub unsafe fn sealed(slot: *const u8, number: u32) -> Option<Head> {
    // SAFETY: every index is within the slot.
    let word = |index| u64::from_le(unsafe { slot.cast::<u64>().add(index).read_volatile() });
    let head =
        Head::from_word(word(1)).filter(|head| head.number == number && head.extent() <= SLOT)?;
    let is_whole = word(0) == seal_of((1..head.extent() / WORD).map(word));
    fence(Acquire);
    is_whole.then_some(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_shows_only_when_every_byte_has_come() {
        #[repr(align(8))]
        struct Slot([u8; SLOT]);
        let head = Head { kind: Kind::Bytes, number: 7, len: 99 };
        let mut slot = Slot(std::array::from_fn(|index| index as u8));
        head.write(&mut slot.0);
        seal(&mut slot.0[..head.extent()]);
        // SAFETY: it is a slot.
        let shows = |slot: &Slot, number| unsafe { sealed(slot.0.as_ptr(), number) }.is_some();
        assert!(shows(&slot, 7) && !shows(&slot, 7 + WINDOW) && !shows(&Slot([0; _]), 0));
        for late in 0..head.extent() {
            let mut torn = Slot(slot.0);
            torn.0[late] ^= 0x40;
            assert!(!shows(&torn, 7), "byte {late}");
        }
    }
}
