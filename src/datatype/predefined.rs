//! The named datatypes.

use std::sync::LazyLock;

use super::element::Kind::*;
use super::element::Scalar::*;
use super::{Block, Datatype, Element, Kind, Scalar};
use crate::sync::Shared;

macro_rules! predefined {
    ($($name:ident $kind:expr,)*) => {
        /// The C names, without aliases. The markers, which hold no data, come last.
        pub const PREDEFINED_NAMES: &[&str] = &[$(stringify!($name),)* "MPI_LB", "MPI_UB"];
        const KINDS: &[Kind] = &[$($kind),*];
    };
}

predefined! {
    MPI_BYTE Byte,
    MPI_PACKED Opaque(U8),
    MPI_CHAR Integer(Scalar::CHAR),
    MPI_WCHAR Opaque(WideChar),
    MPI_SIGNED_CHAR Integer(I8),
    MPI_UNSIGNED_CHAR Integer(U8),
    MPI_SHORT Integer(I16),
    MPI_UNSIGNED_SHORT Integer(U16),
    MPI_INT Integer(I32),
    MPI_UNSIGNED Integer(U32),
    MPI_LONG Integer(Long),
    MPI_UNSIGNED_LONG Integer(UnsignedLong),
    MPI_LONG_LONG_INT Integer(I64),
    MPI_UNSIGNED_LONG_LONG Integer(U64),
    MPI_INT8_T Integer(I8),
    MPI_INT16_T Integer(I16),
    MPI_INT32_T Integer(I32),
    MPI_INT64_T Integer(I64),
    MPI_UINT8_T Integer(U8),
    MPI_UINT16_T Integer(U16),
    MPI_UINT32_T Integer(U32),
    MPI_UINT64_T Integer(U64),
    MPI_AINT Integer(I64),
    MPI_OFFSET Integer(I64),
    MPI_COUNT Integer(I64),
    MPI_FLOAT Real(F32),
    MPI_DOUBLE Real(F64),
    MPI_LONG_DOUBLE Real(LongDouble),
    MPIX_C_FLOAT16 Real(F16),
    MPIX_BFLOAT16 Real(Bf16),
    MPI_C_BOOL Logical(I8),
    MPI_C_COMPLEX Complex(F32),
    MPI_C_DOUBLE_COMPLEX Complex(F64),
    MPI_C_LONG_DOUBLE_COMPLEX Complex(LongDouble),
    MPI_CXX_BOOL Logical(I8),
    MPI_CXX_FLOAT_COMPLEX Complex(F32),
    MPI_CXX_DOUBLE_COMPLEX Complex(F64),
    MPI_CXX_LONG_DOUBLE_COMPLEX Complex(LongDouble),
    MPI_CHARACTER Integer(Scalar::CHAR),
    MPI_INTEGER Integer(I32),
    MPI_INTEGER1 Integer(I8),
    MPI_INTEGER2 Integer(I16),
    MPI_INTEGER4 Integer(I32),
    MPI_INTEGER8 Integer(I64),
    MPI_INTEGER16 Integer(I128),
    MPI_REAL Real(F32),
    MPI_DOUBLE_PRECISION Real(F64),
    MPI_REAL2 Real(F16),
    MPI_REAL4 Real(F32),
    MPI_REAL8 Real(F64),
    MPI_REAL16 Real(F128),
    MPI_COMPLEX Complex(F32),
    MPI_DOUBLE_COMPLEX Complex(F64),
    MPI_COMPLEX4 Complex(F16),
    MPI_COMPLEX8 Complex(F32),
    MPI_COMPLEX16 Complex(F64),
    MPI_COMPLEX32 Complex(F128),
    MPI_LOGICAL Logical(I32),
    MPI_LOGICAL1 Logical(I8),
    MPI_LOGICAL2 Logical(I16),
    MPI_LOGICAL4 Logical(I32),
    MPI_LOGICAL8 Logical(I64),
    MPI_LOGICAL16 Logical(I128),
    MPI_FLOAT_INT Pair(F32, I32),
    MPI_DOUBLE_INT Pair(F64, I32),
    MPI_LONG_DOUBLE_INT Pair(LongDouble, I32),
    MPI_SHORT_INT Pair(I16, I32),
    MPI_2INT Pair(I32, I32),
    MPI_LONG_INT Pair(Long, I32),
    MPI_2INTEGER Pair(I32, I32),
    MPI_2REAL Pair(F32, F32),
    MPI_2DOUBLE_PRECISION Pair(F64, F64),
}

static PREDEFINED: LazyLock<[Shared<Datatype>; PREDEFINED_NAMES.len()]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let datatype = KINDS.get(index).map_or_else(Datatype::empty, |&kind| Datatype::of(kind));
        Shared::immortal(Datatype { index: Some(index as u8), committed: true.into(), ..datatype })
    })
});

impl Datatype {
    /// The type that [`PREDEFINED_NAMES`] has at `index`.
    #[inline]
    pub fn predefined(index: usize) -> &'static Shared<Self> {
        &PREDEFINED[index]
    }

    #[inline]
    pub fn byte() -> &'static Shared<Self> {
        Self::predefined(0)
    }

    pub fn named(name: &str) -> Option<&'static Shared<Self>> {
        PREDEFINED_NAMES.iter().position(|&other| other == name).map(Self::predefined)
    }

    pub fn predefined_index(&self) -> Option<usize> {
        self.index.map(usize::from)
    }

    /// `MPI_LB` and `MPI_UB`.
    pub(super) fn markers() -> [&'static Self; 2] {
        [&PREDEFINED[KINDS.len()], &PREDEFINED[KINDS.len() + 1]]
    }

    pub(super) fn is_marker(&self) -> bool {
        self.predefined_index() >= Some(KINDS.len())
    }

    fn of(kind: Kind) -> Self {
        let mut datatype = Self::single(kind.element());
        if let Pair(value, location) = kind {
            let second = Self::single(Element::single(location));
            let displacement = value.size().next_multiple_of(location.alignment());
            let extent = (displacement + location.size()).next_multiple_of(value.alignment());
            let members = [(0, &datatype), (displacement as isize, &second)]
                .map(|(displacement, datatype)| Block { displacement, count: 1, datatype });
            let pair = Self::joined(&members).and_then(|pair| pair.resized(0, extent as isize));
            datatype = pair.expect("a pair is too small to overflow");
        }
        Self { kind: Some(kind), ..datatype }
    }
}
