//! Twins: datatypes whose packed bytes are in another machine's representation.
//!
//! A twin has its original's layout and size. It is never contiguous, so whatever moves its data
//! packs and unpacks, and converts without knowing.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::OnceLock;

use super::cursor::Cursor;
use super::{Buffer, Datatype, Representation};
use crate::sync::Shared;

const WIDEST: usize = size_of::<u128>();
const SAME_SIZES: &str = "every value fits, since all machines' sizes agree";

pub(super) enum Kin {
    /// Its twins by representation, each made on first use.
    Original(OnceLock<Box<[OnceLock<Shared<Datatype>>; Representation::CODES]>>),
    /// A copy of the original, since holding that itself would make a cycle.
    Twin(Representation, Shared<Datatype>),
}

impl Shared<Datatype> {
    /// The same type, packed in a machine's `representation`.
    #[inline(always)]
    pub fn packed_in(&self, representation: Representation) -> &Self {
        if representation == Representation::NATIVE { self } else { self.twin(representation) }
    }

    #[cold]
    #[inline(never)]
    fn twin(&self, representation: Representation) -> &Self {
        // The alignment tells how wide the widest scalar is.
        let differs = match Representation::NATIVE {
            ours if ours.is_big_endian() != representation.is_big_endian() => self.alignment > 1,
            ours => ours.is_x87() != representation.is_x87() && self.alignment() == WIDEST,
        };
        let (Kin::Original(twins), true) = (&self.kin, differs) else { return self };
        twins.get_or_init(Box::default)[usize::from(representation.code())].get_or_init(|| {
            let kin = Kin::Twin(representation, Self::new(self.duplicate()));
            Self::new(Datatype { kin, contiguous_up_to: 0, index: self.index, ..self.duplicate() })
        })
    }
}

impl Datatype {
    /// Whether packing changes the data's bytes.
    #[inline(always)]
    pub fn converts(&self) -> bool {
        matches!(self.kin, Kin::Twin(..))
    }

    /// That of the packed bytes.
    pub fn representation(&self) -> Representation {
        match self.kin {
            Kin::Original(_) => Representation::NATIVE,
            Kin::Twin(representation, _) => representation,
        }
    }

    /// The scalar that holds byte `position` of an array's stream.
    fn scalar_at(&self, position: usize) -> Range<usize> {
        let span = Cursor::new(&self.signature, position, 1).next().expect("a byte has a span");
        let size = span.scalar().size();
        let start = position - span.skip % size;
        start..start + size
    }

    /// Cuts a range of the stream into the end of a scalar, whole scalars, and the start of one.
    fn cut(&self, Range { start, end }: Range<usize>) -> [Range<usize>; 3] {
        let first = self.scalar_at(start);
        let whole_from = if first.start == start { start } else { first.end.min(end) };
        let whole_to = self.scalar_at(end).start.max(whole_from);
        [start..whole_from, whole_from..whole_to, whole_to..end]
    }
}

impl Buffer {
    /// Whether packing changes the data's bytes.
    #[inline(always)]
    pub fn converts(&self) -> bool {
        self.datatype().converts()
    }

    /// The same memory, packed in a machine's `representation`.
    pub fn packed_in(&self, representation: Representation) -> Self {
        let datatype = self.datatype.as_ref().map(|ours| ours.packed_in(representation).clone());
        Self { datatype, ..*self }
    }

    /// [`Self::run`], as if it did not convert.
    #[inline(always)]
    pub fn original_run(&self) -> Option<*mut u8> {
        self.run().or_else(|| self.converts().then(|| self.original().run())?)
    }

    /// The same memory with the original of its twin.
    fn original(&self) -> Self {
        let Kin::Twin(_, original) = &self.datatype().kin else { unreachable!("it converts") };
        Self { datatype: Some(original.clone()), ..*self }
    }

    /// # Safety
    /// `packed` has `len` bytes, which are writable if this packs.
    #[inline(never)]
    pub(super) unsafe fn convert<const PACK: bool>(
        &self,
        offset: usize,
        packed: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match len {
                0 => {}
                _ if PACK => self.pack_converting(offset, from_raw_parts_mut(packed, len)),
                _ => self.unpack_converting(offset, from_raw_parts(packed, len)),
            }
        }
    }

    fn pack_converting(&self, offset: usize, out: &mut [u8]) {
        let (datatype, original) = (self.datatype(), self.original());
        let pack = |start, out: &mut [u8]| {
            original.pack_as(datatype.representation(), start, out).expect(SAME_SIZES);
        };
        let [head, whole, tail] = datatype.cut(offset..offset + out.len());
        pack(whole.start, &mut out[whole.start - offset..][..whole.len()]);
        for part in [head, tail].into_iter().filter(|part| !part.is_empty()) {
            let (scalar, mut bytes) = (datatype.scalar_at(part.start), [0; WIDEST]);
            pack(scalar.start, &mut bytes[..scalar.len()]);
            out[part.start - offset..][..part.len()]
                .copy_from_slice(&bytes[part.start - scalar.start..][..part.len()]);
        }
    }

    /// The parts of a scalar must come in order. They wait in its own place until the last is there.
    fn unpack_converting(&self, offset: usize, data: &[u8]) {
        let (datatype, original) = (self.datatype(), self.original());
        let unpack = |start, data: &[u8]| {
            original.unpack_as(datatype.representation(), start, data).expect(SAME_SIZES);
        };
        let [head, whole, tail] = datatype.cut(offset..offset + data.len());
        unpack(whole.start, &data[whole.start - offset..][..whole.len()]);
        for part in [head, tail].into_iter().filter(|part| !part.is_empty()) {
            let (scalar, mut bytes) = (datatype.scalar_at(part.start), [0; WIDEST]);
            original.unpack(part.start, &data[part.start - offset..][..part.len()]);
            if part.end == scalar.end {
                original.pack(scalar.start, &mut bytes[..scalar.len()]);
                unpack(scalar.start, &bytes[..scalar.len()]);
            }
        }
    }
}
