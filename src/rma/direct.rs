//! The commonest accesses, which need no buffers and no orders: plain bytes in mapped memory.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::Window;
use super::segment::Part;
use super::target::Reach;
use crate::cuda;
use crate::datatype::{Datatype, Kind, Scalar};
use crate::reduce::Builtin;

pub struct Direct<'window> {
    window: &'window Window,
    part: &'window Part,
    start: *mut u8,
    len: usize,
}

/// What an atomic does to an element.
#[derive(Clone, Copy)]
pub enum Atomic {
    /// With the operand's address.
    Combine(Builtin, *const u8),
    CompareAndSwap {
        expected: *const u8,
        new: *const u8,
    },
}

impl Window {
    /// `None` unless the bytes are mapped in host memory, within the window, and in an open epoch.
    #[inline(always)]
    pub fn direct(&self, rank: usize, displacement: i64, len: usize) -> Option<Direct<'_>> {
        let target = self.targets.get(rank).filter(|target| self.is_open(target))?;
        let Reach::Mapped(part) = &target.reach else { return None };
        let offset = (displacement as usize).checked_mul(target.unit)?;
        let start = with_exposed_provenance_mut(target.base.wrapping_add(offset));
        let is_within = offset < target.size && len <= target.size - offset;
        let is_direct = is_within && matches!(cuda::locate(start), Ok(None));
        is_direct.then_some(Direct { window: self, part, start, len })
    }
}

impl Direct<'_> {
    /// # Safety
    /// `origin` has as many bytes.
    #[inline(always)]
    pub unsafe fn put(self, origin: *const u8) {
        self.window.set_unflushed(true);
        // SAFETY: passed on from the caller.
        unsafe { copy(origin, self.start, self.len) }
    }

    /// # Safety
    /// `origin` has room for as many bytes.
    #[inline(always)]
    pub unsafe fn get(self, origin: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { copy(self.start, origin, self.len) }
    }

    /// Updates one element of a predefined `datatype` with a processor atomic, if there is one for it.
    ///
    /// # Safety
    /// Each address has an element, except the operand of `MPI_NO_OP`.
    #[inline(always)]
    pub unsafe fn update(
        self,
        datatype: &Datatype,
        atomic: Atomic,
        result: Option<*mut u8>,
    ) -> Option<()> {
        let (Part { control, door, .. }, kind) = (self.part, datatype.kind()?);
        macro_rules! on {
            ($atomic:ty, $word:ty) => {{
                let start = Some(self.start.cast::<$word>()).filter(|start| start.is_aligned())?;
                // SAFETY: it is in the window, and any other update holds the gate alone.
                let element = unsafe { <$atomic>::from_ptr(start) };
                // SAFETY: passed on from the caller.
                let read = |address: *const u8| unsafe { address.cast::<$word>().read_unaligned() };
                let _passage = control.gate.pass(*door);
                let (Ok(old) | Err(old)) = match (atomic, kind) {
                    (Atomic::CompareAndSwap { expected, new }, _) if kind.is_comparable() => {
                        element.compare_exchange(read(expected), read(new), SeqCst, SeqCst)
                    }
                    (Atomic::CompareAndSwap { .. }, _) => return None,
                    (Atomic::Combine(Builtin::Sum, operand), Kind::Integer(_)) => {
                        Ok(element.fetch_add(read(operand), SeqCst))
                    }
                    (Atomic::Combine(Builtin::Sum, operand), Kind::Real(Scalar::F64)) => {
                        let real = |bits| f64::from_bits(bits as u64);
                        let add = |old| Some((real(old) + real(read(operand))).to_bits() as $word);
                        element.fetch_update(SeqCst, Relaxed, add)
                    }
                    (Atomic::Combine(Builtin::NoOp, _), _) => Ok(element.load(SeqCst)),
                    (Atomic::Combine(Builtin::Replace, operand), _) => {
                        Ok(element.swap(read(operand), SeqCst))
                    }
                    (Atomic::Combine(builtin, operand), _) => {
                        let (kernel, _) = builtin.kernel_for(datatype).ok()?;
                        element.fetch_update(SeqCst, Relaxed, |mut word| {
                            let bytes = (&raw mut word).cast();
                            // SAFETY: each is one element.
                            unsafe { kernel(bytes, operand, bytes, size_of::<$word>()) };
                            Some(word)
                        })
                    }
                };
                if let Some(result) = result {
                    // SAFETY: passed on from the caller.
                    unsafe { result.cast::<$word>().write_unaligned(old) };
                }
            }};
        }
        match self.len {
            _ if self.len != datatype.size() => return None,
            8 => on!(AtomicU64, u64),
            4 => on!(AtomicU32, u32),
            2 => on!(AtomicU16, u16),
            1 => on!(AtomicU8, u8),
            _ => return None,
        }
        Some(())
    }
}

/// One word is the commonest access, and at a known length it needs no call.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on from the caller.
    unsafe { if len == 8 { from.copy_to(to, 8) } else { from.copy_to(to, len) } }
}
