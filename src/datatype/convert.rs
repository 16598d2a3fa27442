//! Translates packed streams between representations, guided by the signature.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use multiversion::multiversion;
use smallvec::SmallVec;

use super::buffer::SCRATCH_BYTES;
use super::cursor::Cursor;
use super::{Buffer, Datatype, Representation, Scalar};
use crate::ensure;
use crate::error::Result;

type Scratch = SmallVec<[u8; SCRATCH_BYTES]>;

/// How far a conversion got, on each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Converted {
    pub read: usize,
    pub written: usize,
}

impl Representation {
    fn read(self, bytes: &[u8]) -> u128 {
        let append = |number, &byte| number << 8 | u128::from(byte);
        if self.is_big_endian() {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rfold(0, append)
        }
    }

    fn write(self, number: u128, bytes: &mut [u8]) {
        bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
        if self.is_big_endian() {
            bytes.reverse();
        }
    }
}

impl Buffer {
    /// Packs as many whole scalars as fit `out`, from the stream's byte `offset` on.
    pub fn pack_as(&self, to: Representation, offset: usize, out: &mut [u8]) -> Result<Converted> {
        let (datatype, end) = (self.datatype(), self.reach(to, offset, out.len()));
        if let Some(start) = self.contiguous().filter(|_| offset < end) {
            // SAFETY: these bytes lie within the buffer.
            let native = unsafe { from_raw_parts(start.add(offset), end - offset) };
            return datatype.convert(offset, (Representation::NATIVE, native), (to, out));
        }
        let (mut scratch, mut done) = (Scratch::new(), Converted::default());
        loop {
            let position = offset + done.read;
            scratch.resize(SCRATCH_BYTES.min(end - position), 0);
            self.pack(position, &mut scratch);
            let (input, output) = ((Representation::NATIVE, &*scratch), &mut out[done.written..]);
            if !done.add(datatype.convert(position, input, (to, output))?) {
                return Ok(done);
            }
        }
    }

    /// Unpacks as many of `data`'s whole scalars as fit, from the stream's byte `offset` on.
    pub fn unpack_as(&self, from: Representation, offset: usize, data: &[u8]) -> Result<Converted> {
        let (datatype, end) = (self.datatype(), self.reach(from, offset, data.len()));
        if let Some(start) = self.contiguous().filter(|_| offset < end) {
            // SAFETY: these bytes lie within the buffer.
            let native = unsafe { from_raw_parts_mut(start.add(offset), end - offset) };
            return datatype.convert(offset, (from, data), (Representation::NATIVE, native));
        }
        let (mut scratch, mut done) = (Scratch::new(), Converted::default());
        loop {
            let position = offset + done.written;
            scratch.resize(SCRATCH_BYTES.min(end - position), 0);
            let (input, output) = (&data[done.read..], (Representation::NATIVE, &mut *scratch));
            let step = datatype.convert(position, (from, input), output)?;
            self.unpack(position, &scratch[..step.written]);
            if !done.add(step) {
                return Ok(done);
            }
        }
    }

    /// How far in our stream `len` bytes of `other` can get from `offset`, at most.
    fn reach(&self, other: Representation, offset: usize, len: usize) -> usize {
        let growth = Scalar::Long.size() / other.size(Scalar::Long);
        self.len().min(offset + growth * len)
    }
}

impl Converted {
    /// Says whether the step got anywhere.
    fn add(&mut self, step: Self) -> bool {
        (self.read, self.written) = (self.read + step.read, self.written + step.written);
        step.read > 0
    }
}

impl Datatype {
    /// Converts whole scalars until either side runs out. The input starts with the scalar at
    /// byte `position` of an array's native stream.
    pub fn convert(
        &self,
        position: usize,
        (from, input): (Representation, &[u8]),
        (to, output): (Representation, &mut [u8]),
    ) -> Result<Converted> {
        let mut done = Converted::default();
        let endless = if self.size == 0 { 0 } else { isize::MAX as usize };
        for span in Cursor::new(&self.signature, position, endless) {
            let scalar = span.scalar();
            let (input, output) = (&input[done.read..], &mut output[done.written..]);
            let wanted = span.len / scalar.size();
            let count =
                wanted.min(input.len() / from.size(scalar)).min(output.len() / to.size(scalar));
            let (read, written) = (count * from.size(scalar), count * to.size(scalar));
            convert_run(scalar, (from, &input[..read]), (to, &mut output[..written]))?;
            done.add(Converted { read, written });
            if count < wanted {
                break;
            }
        }
        Ok(done)
    }
}

fn convert_run(
    scalar: Scalar,
    (from, input): (Representation, &[u8]),
    (to, output): (Representation, &mut [u8]),
) -> Result {
    let (from_size, to_size) = (from.size(scalar), to.size(scalar));
    if from_size != to_size || (scalar == Scalar::LongDouble && from.is_x87() != to.is_x87()) {
        for (input, output) in input.chunks_exact(from_size).zip(output.chunks_exact_mut(to_size)) {
            let number = match scalar {
                Scalar::LongDouble if from.is_x87() => binary128_from_x87(from.read(input)),
                Scalar::LongDouble => x87_from_binary128(from.read(input)),
                _ => resize(from.read(input), scalar == Scalar::Long, from_size, to_size)?,
            };
            to.write(number, output);
        }
        return Ok(());
    }
    if from_size == 1 || from.is_big_endian() == to.is_big_endian() {
        output.copy_from_slice(input);
    } else {
        swap(from_size, input, output);
    }
    Ok(())
}

/// Reverses each `size` bytes.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2", "x86_64+ssse3"))]
fn swap(size: usize, input: &[u8], output: &mut [u8]) {
    macro_rules! swap {
        ($integer:ty) => {
            for (input, output) in input.as_chunks().0.iter().zip(output.as_chunks_mut().0) {
                *output = <$integer>::from_be_bytes(*input).to_le_bytes();
            }
        };
    }
    match size {
        2 => swap!(u16),
        4 => swap!(u32),
        8 => swap!(u64),
        _ => swap!(u128),
    }
}

fn resize(bits: u128, signed: bool, from_size: usize, to_size: usize) -> Result<u128> {
    let value_of = |size: usize| {
        let unused = 128 - 8 * size;
        if signed { (bits << unused) as i128 >> unused } else { (bits << unused >> unused) as i128 }
    };
    let value = value_of(from_size);
    let fits = to_size > from_size || value_of(to_size) == value;
    ensure!(fits, Conversion, "{value} does not fit the {to_size} bytes that external32 gives it");
    Ok(value as u128)
}

// Both formats have a sign and the same 15-bit exponent. x87 then spells out the integer bit.
const X87_FRACTION_BITS: u32 = 63;
const X87_INTEGER_BIT: u128 = 1 << X87_FRACTION_BITS;
const DROPPED_BITS: u32 = 112 - X87_FRACTION_BITS;
const EXPONENT: u128 = 0x7fff;

fn binary128_from_x87(bits: u128) -> u128 {
    let sign_and_exponent = bits >> 64 & 0xffff;
    // A subnormal that has its integer bit set is worth the smallest normal exponent.
    let kept = X87_INTEGER_BIT << u32::from(sign_and_exponent & EXPONENT == 0);
    sign_and_exponent << 112 | (bits % kept) << DROPPED_BITS
}

fn x87_from_binary128(bits: u128) -> u128 {
    let (sign, magnitude) = (bits >> 127, bits << 1 >> 1);
    let truncated = magnitude >> DROPPED_BITS;
    let rounded = if magnitude > EXPONENT << 112 {
        // The quiet bit keeps a NaN from turning into an infinity.
        truncated | X87_INTEGER_BIT >> 1
    } else {
        // To nearest, ties to even. A carry runs on into the exponent, up to infinity.
        (magnitude + (1 << (DROPPED_BITS - 1)) - 1 + truncated % 2) >> DROPPED_BITS
    };
    let exponent = rounded >> X87_FRACTION_BITS;
    let integer_bit = if exponent == 0 { 0 } else { X87_INTEGER_BIT };
    sign << 79 | exponent << 64 | integer_bit | (rounded % X87_INTEGER_BIT)
}
