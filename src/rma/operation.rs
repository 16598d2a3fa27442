//! What an accumulate or an atomic call does to the target's elements.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::gate::Gate;
use crate::datatype::{Buffer, Datatype, Kind, PREDEFINED_NAMES};
use crate::error::Result;
use crate::reduce::{Builtin, Kernel, Op};
use crate::sync::Shared;
use crate::{ensure, fail};

/// The widest element that can be compared.
type Comparand = [u8; 16];

pub struct Operation<'call> {
    builtin: Builtin,
    kernel: Kernel,
    /// The packed bytes of one element.
    pub(super) unit: usize,
    datatype: &'call Datatype,
    /// A compare-and-swap replaces the element only if it is this.
    expected: Option<Comparand>,
}

/// An operation as another process can read it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Code {
    builtin: u8,
    datatype: u8,
    compares: bool,
    expected: Comparand,
}

impl<'call> Operation<'call> {
    #[inline(always)]
    pub fn new(op: &Shared<Op>, datatype: &'call Shared<Datatype>) -> Result<Self> {
        let Op::Builtin(builtin) = **op else {
            fail!(Op, "op is user-defined, but one-sided calls take only predefined operations");
        };
        let (kernel, unit) = builtin.kernel_for(datatype)?;
        Ok(Self { builtin, kernel, unit, datatype, expected: None })
    }

    /// An atomic read.
    pub fn fetch(datatype: &'call Shared<Datatype>) -> Result<Self> {
        Self::new(Op::builtin(Builtin::NoOp as usize), datatype)
    }

    #[inline(always)]
    pub fn compare_and_swap(datatype: &'call Shared<Datatype>, compare: &Buffer) -> Result<Self> {
        let fits =
            matches!(datatype.kind(), Some(Kind::Integer(_) | Kind::Logical(_) | Kind::Byte))
                && datatype.predefined_index().is_some();
        ensure!(fits, Type, "datatype is not a predefined integer, logical or byte type");
        let mut expected = Comparand::default();
        compare.pack(0, &mut expected[..datatype.size()]);
        let replace = Self::new(Op::builtin(Builtin::Replace as usize), datatype)?;
        Ok(Self { expected: Some(expected), ..replace })
    }

    #[inline(always)]
    pub fn only_reads(&self) -> bool {
        self.builtin == Builtin::NoOp
    }

    pub(super) fn encode(&self) -> Code {
        // A type of mixed elements can only be replaced or read, for which bytes will do.
        let kind = Some(self.datatype.kind().unwrap_or(Kind::Byte));
        let alike =
            || (0..PREDEFINED_NAMES.len()).find(|&n| Datatype::predefined(n).kind() == kind);
        let datatype = self.datatype.predefined_index().or_else(alike);
        Code {
            builtin: self.builtin as u8,
            datatype: datatype.expect("every kind is that of a predefined type") as u8,
            compares: self.expected.is_some(),
            expected: self.expected.unwrap_or_default(),
        }
    }

    /// It counts no reference, so the helper thread may call it at any thread level.
    pub(super) fn decode(code: Code) -> Self {
        let datatype = Datatype::predefined(code.datatype.into());
        let operation = Self::new(Op::builtin(code.builtin.into()), datatype);
        let expected = code.compares.then_some(code.expected);
        Self { expected, ..operation.expect("the origin has checked it") }
    }

    /// Updates packed elements that nobody else is using. `result` is empty or gets the old ones.
    #[inline]
    pub(super) fn apply(&self, elements: &mut [u8], operand: &[u8], result: &mut [u8]) {
        if !result.is_empty() {
            result.copy_from_slice(elements);
        }
        let differs = self.expected.is_some_and(|expected| !expected.starts_with(elements));
        if !self.only_reads() && !differs {
            self.combine(elements, operand);
        }
    }

    #[inline(always)]
    fn combine(&self, elements: &mut [u8], operand: &[u8]) {
        assert!(operand.len() == elements.len());
        let out = elements.as_mut_ptr();
        // SAFETY: both are equally long, and pieces are cut between elements.
        unsafe { (self.kernel)(out, operand.as_ptr(), out, operand.len()) }
    }

    /// Updates the `len` bytes at `element` with one processor atomic, if they are fit for one.
    ///
    /// # Safety
    /// The bytes are writable, and whoever updates them in another way holds `gate` alone.
    #[inline(always)]
    pub(super) unsafe fn try_atomically(
        &self,
        element: *mut u8,
        len: usize,
        (gate, door): (&Gate, usize),
        operand: &Buffer,
        result: Option<&Buffer>,
    ) -> bool {
        macro_rules! on {
            ($atomic:ty, $word:ty) => {{
                let mut bytes = [0; size_of::<$word>()];
                if !self.only_reads() {
                    operand.pack(0, &mut bytes);
                }
                let word = |bytes: &[u8]| <$word>::from_ne_bytes(*bytes.first_chunk().unwrap());
                let (given, kind) = (word(&bytes), self.datatype.kind());
                // SAFETY: it is aligned; the rest is passed on from the caller.
                let element = unsafe { <$atomic>::from_ptr(element.cast()) };
                let combine = |old: $word| {
                    let mut new = old.to_ne_bytes();
                    self.combine(&mut new, &bytes);
                    Some(word(&new))
                };
                let (Ok(old) | Err(old)) = gate.shared(
                    door,
                    #[inline(always)]
                    || match (self.builtin, &self.expected) {
                        (_, Some(old)) => {
                            element.compare_exchange(word(old), given, SeqCst, SeqCst)
                        }
                        (Builtin::NoOp, _) => Ok(element.load(SeqCst)),
                        (Builtin::Replace, _) => Ok(element.swap(given, SeqCst)),
                        (Builtin::Sum, _) if matches!(kind, Some(Kind::Integer(_))) => {
                            Ok(element.fetch_add(given, SeqCst))
                        }
                        _ => element.fetch_update(SeqCst, Relaxed, combine),
                    },
                );
                if let Some(result) = result {
                    result.unpack(0, &old.to_ne_bytes());
                }
            }};
        }
        match len {
            _ if len != self.unit || element.addr() & (len - 1) != 0 => return false,
            8 => on!(AtomicU64, u64),
            4 => on!(AtomicU32, u32),
            2 => on!(AtomicU16, u16),
            1 => on!(AtomicU8, u8),
            _ => return false,
        }
        true
    }
}
