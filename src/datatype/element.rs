//! The basic elements that type maps are made of.

use std::ffi::c_char;

use super::Representation;

/// A number as the machine holds it. Types that external32 narrows are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    Long,
    UnsignedLong,
    WideChar,
    F16,
    Bf16,
    F32,
    F64,
    F128,
    LongDouble,
}

impl Scalar {
    pub const CHAR: Self = if c_char::MIN == 0 { Self::U8 } else { Self::I8 };

    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::WideChar | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::Long | Self::UnsignedLong | Self::F64 => 8,
            Self::I128 | Self::F128 | Self::LongDouble => 16,
        }
    }

    pub fn alignment(self) -> usize {
        Representation::NATIVE.alignment(self)
    }

    pub const fn external_size(self) -> usize {
        match self {
            Self::Long | Self::UnsignedLong => 4,
            Self::WideChar => 2,
            _ => self.size(),
        }
    }
}

/// What `MPI_Get_elements` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub scalar: Scalar,
    pub complex: bool,
}

/// The ways to say how much data there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Bytes,
    Elements,
    External32Bytes,
}

impl Element {
    pub const BYTE: Self = Self::single(Scalar::U8);

    pub const fn single(scalar: Scalar) -> Self {
        Self { scalar, complex: false }
    }

    pub fn measure(self, measure: Measure) -> usize {
        let scalars = 1 + usize::from(self.complex);
        match measure {
            Measure::Bytes => scalars * self.scalar.size(),
            Measure::Elements => 1,
            Measure::External32Bytes => scalars * self.scalar.external_size(),
        }
    }
}

/// A predefined type, in the groups that decide which reductions apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer(Scalar),
    Real(Scalar),
    Complex(Scalar),
    Logical(Scalar),
    Byte,
    /// A value and its location.
    Pair(Scalar, Scalar),
    /// Data that no reduction applies to.
    Opaque(Scalar),
}

impl Kind {
    /// The only element, or a pair's first.
    pub fn element(self) -> Element {
        match self {
            Self::Byte => Element::BYTE,
            Self::Complex(scalar) => Element { scalar, complex: true },
            Self::Integer(scalar)
            | Self::Real(scalar)
            | Self::Logical(scalar)
            | Self::Opaque(scalar)
            | Self::Pair(scalar, _) => Element::single(scalar),
        }
    }

    /// Packed bytes.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Pair(value, location) => value.size() + location.size(),
            _ => self.element().measure(Measure::Bytes),
        }
    }
}
