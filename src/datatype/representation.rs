//! How a machine, or a stream of packed bytes, spells its numbers.

use super::Scalar;

const BIG_ENDIAN: u8 = 1;
/// `long double` is x87's extended format rather than binary128.
const X87: u8 = 2;
/// 16-byte numbers are aligned to 8 bytes.
const LOOSE: u8 = 4;
/// `long` and `wchar_t` have external32's sizes.
const NARROW: u8 = 8;

/// Every machine gives each scalar the same size. Only external32 has others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Representation(u8);

impl Representation {
    pub const X86_64: Self = Self(X87);
    pub const S390X: Self = Self(BIG_ENDIAN | LOOSE);
    pub const AARCH64: Self = Self(0);
    pub const EXTERNAL32: Self = Self(BIG_ENDIAN | NARROW);

    #[cfg(target_arch = "x86_64")]
    pub const NATIVE: Self = Self::X86_64;
    #[cfg(target_arch = "s390x")]
    pub const NATIVE: Self = Self::S390X;
    #[cfg(target_arch = "aarch64")]
    pub const NATIVE: Self = Self::AARCH64;

    /// What unlike processes trade in. It holds every machine's values exactly, and most machines
    /// have its byte order.
    pub const COMMON: Self = Self::AARCH64;

    /// All machines' codes are below this.
    pub const CODES: usize = NARROW as usize;

    pub fn code(self) -> u8 {
        self.0
    }

    /// Ignores the bits that no machine's code has.
    pub fn from_code(code: u8) -> Self {
        Self(code % Self::CODES as u8)
    }

    /// One number that tells both this and `number`.
    pub fn mark(self, number: u32) -> u32 {
        number * Self::CODES as u32 + u32::from(self.0)
    }

    /// Undoes [`Self::mark`].
    pub fn unmark(marked: u32) -> (Self, u32) {
        (Self::from_code(marked as u8), marked / Self::CODES as u32)
    }

    pub fn is_big_endian(self) -> bool {
        self.0 & BIG_ENDIAN != 0
    }

    pub fn is_x87(self) -> bool {
        self.0 & X87 != 0
    }

    /// The same, but with binary128 for `long double`.
    pub fn widened(self) -> Self {
        Self(self.0 & !X87)
    }

    pub fn size(self, scalar: Scalar) -> usize {
        if self.0 & NARROW != 0 { scalar.external_size() } else { scalar.size() }
    }

    pub fn alignment(self, scalar: Scalar) -> usize {
        scalar.size().min(if self.0 & LOOSE != 0 { 8 } else { 16 })
    }
}
