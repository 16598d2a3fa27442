//! What an accumulate or an atomic call does to the target's elements.

use std::iter::once;
use std::ops::Range;

use crate::cuda::{self, Gpu, Moment, Move};
use crate::datatype::{Buffer, Datatype, Kind, PREDEFINED_NAMES, Representation};
use crate::error::Result;
use crate::reduce::{BUILTIN_NAMES, Builtin, GpuReducer, Kernel, Op};
use crate::{ensure, fail};

/// The widest element that can be compared.
type Comparand = [u8; 16];

#[derive(Clone, Copy)]
pub struct Operation {
    builtin: Builtin,
    kernel: Kernel,
    kind: Kind,
    /// A predefined type of that kind, if the call has named one.
    predefined: Option<u8>,
    /// The packed bytes of one element.
    pub(super) unit: usize,
    /// A compare-and-swap replaces the element only if it is this.
    expected: Option<Comparand>,
}

/// An operation as another process can read it: the numbers of its builtin and of a predefined type.
pub type Code = [u8; 2];

impl Kind {
    /// Whether compare-and-swap takes it.
    #[inline(always)]
    pub(super) fn is_comparable(self) -> bool {
        matches!(self, Self::Integer(_) | Self::Logical(_) | Self::Byte)
    }
}

impl Operation {
    #[inline(always)]
    pub fn new(op: &Op, datatype: &Datatype) -> Result<Self> {
        let &Op::Builtin(builtin) = op else {
            fail!(Op, "op is user-defined, but one-sided calls take only predefined operations");
        };
        let (kernel, unit) = builtin.kernel_for(datatype)?;
        // A type of mixed elements can only be replaced or read, for which bytes will do.
        let kind = datatype.kind().unwrap_or(Kind::Byte);
        let predefined = datatype.predefined_index().map(|index| index as u8);
        Ok(Self { builtin, kernel, kind, predefined, unit, expected: None })
    }

    /// An atomic read.
    pub fn fetch(datatype: &Datatype) -> Result<Self> {
        Self::new(&Op::Builtin(Builtin::NoOp), datatype)
    }

    #[inline(always)]
    pub fn compare_and_swap(datatype: &Datatype, compare: &Buffer) -> Result<Self> {
        let fits = datatype.kind().is_some_and(Kind::is_comparable)
            && datatype.predefined_index().is_some();
        ensure!(fits, Type, "datatype is not a predefined integer, logical or byte type");
        let mut expected = Comparand::default();
        compare.pack(0, &mut expected[..datatype.size()]);
        let replace = Self::new(&Op::Builtin(Builtin::Replace), datatype)?;
        Ok(Self { expected: Some(expected), ..replace })
    }

    #[inline(always)]
    pub fn only_reads(&self) -> bool {
        self.builtin == Builtin::NoOp
    }

    #[inline(always)]
    pub(super) fn expected(&self) -> Option<&[u8]> {
        self.expected.as_ref().map(|expected| &expected[..self.unit])
    }

    /// The same, for operands in another `representation`. Only integers are compared.
    pub(super) fn packed_in(mut self, representation: Representation) -> Self {
        if let Some(expected) = &mut self.expected
            && representation.is_big_endian() != Representation::NATIVE.is_big_endian()
        {
            expected[..self.unit].reverse();
        }
        self
    }

    #[inline]
    pub(super) fn code(&self) -> Code {
        let is_alike = |&index: &u8| Datatype::predefined(index.into()).kind() == Some(self.kind);
        let datatype = self.predefined.or_else(|| (0..PREDEFINED_NAMES.len() as u8).find(is_alike));
        [self.builtin as u8, datatype.expect("every kind is that of a predefined type")]
    }

    /// It counts no reference, so the helper thread may call it at any thread level.
    #[inline]
    pub(super) fn decode(code: Code, expected: Option<&[u8]>) -> Option<Self> {
        let [builtin, datatype] = code.map(usize::from);
        let exists = builtin < BUILTIN_NAMES.len() && datatype < PREDEFINED_NAMES.len();
        let made = || Self::new(Op::builtin(builtin), Datatype::predefined(datatype)).ok();
        let mut operation = exists.then(made)??;
        if let Some(expected) = expected {
            let room = operation.expected.insert(Comparand::default());
            room.get_mut(..expected.len())?.copy_from_slice(expected);
        }
        Some(operation)
    }

    /// Whether [`Self::apply`] takes these lengths.
    #[inline]
    pub(super) fn suits(&self, elements: usize, operand: usize) -> bool {
        self.only_reads() || operand == elements && elements.is_multiple_of(self.unit)
    }

    /// Updates packed elements that nobody else is using. `result` is empty or gets the old ones.
    #[inline]
    pub(super) fn apply(&self, elements: &mut [u8], operand: &[u8], result: &mut [u8]) {
        if !result.is_empty() {
            result.copy_from_slice(elements);
        }
        let differs = self.expected.is_some_and(|expected| !expected.starts_with(elements));
        if !self.only_reads() && !differs {
            assert!(operand.len() == elements.len());
            let out = elements.as_mut_ptr();
            // SAFETY: both are equally long, and pieces are cut between elements.
            unsafe { (self.kernel)(out, operand.as_ptr(), out, operand.len()) }
        }
    }

    /// As [`Self::apply`], for elements at `address` in a GPU. Does nothing, and says so, where the
    /// host does better: unlike copies, a kernel must wait for room among the program's own.
    ///
    /// # Safety
    /// The elements are as long as `operand`, and nobody else is using them.
    pub(super) unsafe fn apply_by_kernel(
        &self,
        (gpu, address): (Gpu, usize),
        operand: &[u8],
        result: &mut [u8],
    ) -> bool {
        let len = operand.len();
        let suits = |kernel: &GpuReducer| {
            len > cuda::SMALL
                && address.is_multiple_of(kernel.alignment())
                && !gpu.is_contended(Moment::Any, len)
        };
        let Some(kernel) = GpuReducer::new(self.builtin, self.kind).filter(suits) else {
            return false;
        };
        let gather = |part: Range<usize>, to| once(Move::run(address + part.start, to, part.len()));
        // SAFETY: passed on from the caller.
        cuda::defer(unsafe {
            gpu.download(None, 0, result, gather).and_then(|()| {
                gpu.showing(operand, |operand| {
                    gpu.watching(Moment::Any, len, || {
                        kernel.fold(gpu, &[address, operand], &[address], len)
                    })
                })
            })
        });
        true
    }
}
