//! The shared file pointer: one word at rank 0, in a window.

use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::error::Result;
use crate::reduce::{Builtin, Op};
use crate::rma::{Completion, Flavor, Offer, Operation, Window};

/// Most programs never use it, so failing to make it is an error only for those that do.
pub struct SharedPointer(Result<Window>);

impl SharedPointer {
    /// Collective. It cannot wait for the first use, when rank 0 may be outside MPI.
    pub fn new(comm: &Comm) -> Self {
        let size = if comm.rank() == 0 { size_of::<u64>() } else { 0 };
        let offer = Offer { base: 0, size, unit: 1, alignment: 1, may_stand_apart: true };
        let window = Window::new(comm, Flavor::Allocated, Ok(offer));
        Self(window.and_then(|window| window.lock_all(None).map(|()| window)))
    }

    pub fn load(&self) -> Result<usize> {
        self.fetch_and(Builtin::Sum, 0)
    }

    pub fn swap(&self, position: usize) -> Result<usize> {
        self.fetch_and(Builtin::Replace, position)
    }

    pub fn fetch_add(&self, len: usize) -> Result<usize> {
        self.fetch_and(Builtin::Sum, len)
    }

    fn fetch_and(&self, builtin: Builtin, operand: usize) -> Result<usize> {
        let window = self.0.as_ref().map_err(Clone::clone)?;
        let word = Datatype::named("MPI_UINT64_T").expect("it is predefined");
        let (target, mut words) = (&window.targets()[0], [operand as u64, 0]);
        let [given, old] = words.each_mut().map(|word| std::ptr::from_mut(word).cast());
        // SAFETY: each is one word, and ours outlive the flush.
        let [place, given, old] =
            [target.locate(0, 1, word)?, given, old].map(|at| unsafe { Buffer::new(at, 1, word) });
        target.update(&place, &Operation::new(&Op::Builtin(builtin), word)?, &given, Some(&old))?;
        window.flush(Some(0), Completion::Local).map(|()| words[1] as usize)
    }
}
