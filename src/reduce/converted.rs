//! Built-in operations on packed bytes that are in another representation.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use smallvec::{SmallVec, smallvec};

use super::{Builtin, Kernel, STAGED_BYTES, select};
use crate::datatype::{Datatype, Kind, Representation, Scalar};
use crate::sync::Shared;

/// It computes `long double` in binary128, as unlike ranks do, so a result does not depend on
/// which rank combines what.
#[derive(Clone)]
pub struct ConvertingKernel {
    kernel: Kernel,
    twin: Shared<Datatype>,
}

impl ConvertingKernel {
    /// `None` if the datatype's packed bytes are native.
    #[inline]
    pub fn new(builtin: Builtin, datatype: &Shared<Datatype>) -> Option<Self> {
        let kind = match datatype.kind().filter(|_| datatype.converts())? {
            Kind::Real(Scalar::LongDouble) => Kind::Real(Scalar::F128),
            Kind::Complex(Scalar::LongDouble) => Kind::Complex(Scalar::F128),
            Kind::Pair(Scalar::LongDouble, location) => Kind::Pair(Scalar::F128, location),
            kind => kind,
        };
        Some(Self { kernel: select::kernel(builtin, kind)?, twin: datatype.clone() })
    }

    /// See [`super::Reducer::combine`].
    #[inline(never)]
    pub unsafe fn combine(&self, operands: [*const u8; 2], out: *mut u8, bytes: usize) {
        let (packed, working) = (self.twin.representation(), Representation::NATIVE.widened());
        let convert = |from, input: &[u8], to, output: &mut [u8]| {
            self.twin.convert(0, (from, input), (to, output)).expect("all machines' sizes agree");
        };
        let unit = self.twin.kind().map_or(1, Kind::size);
        let piece = STAGED_BYTES / unit * unit;
        for offset in (0..bytes).step_by(piece) {
            let len = piece.min(bytes - offset);
            let [left, mut right] = operands.map(|operand| {
                let mut staged: SmallVec<[u8; STAGED_BYTES]> = smallvec![0; len];
                // SAFETY: the piece lies within the operand.
                let operand = unsafe { from_raw_parts(operand.add(offset), len) };
                convert(packed, operand, working, &mut staged);
                staged
            });
            let result = right.as_mut_ptr();
            // SAFETY: both hold `len` bytes of whole units, and the piece lies within `out`.
            unsafe {
                (self.kernel)(left.as_ptr(), result, result, len);
                convert(working, &right, packed, from_raw_parts_mut(out.add(offset), len));
            }
        }
    }
}
