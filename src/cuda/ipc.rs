//! Reaching the device memory of another process on this machine.

use std::collections::VecDeque;
use std::ffi::c_uint;
use std::sync::{Arc, LazyLock};

use super::Gpu;
use super::driver::{Handle, IpcHandle, driver, output, within};
use super::memory::Allocation;
use crate::error::Result;
use crate::os::handover::random_name;
use crate::settings;

const MOST_IMPORTS: usize = 256;

/// Process ids may repeat between containers.
static OWN_NAME: LazyLock<Option<u64>> = LazyLock::new(|| Some(random_name().ok()? as u64));

/// Neighbouring bytes of device memory, as their owner describes them to others.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Loan {
    owner: u64,
    /// The allocation's id, and where the owner has it.
    id: u64,
    start: u64,
    size: u64,
    offset: u64,
    len: u64,
    gpu: [u64; 2],
    handle: IpcHandle,
}

impl Loan {
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();

    pub fn to_words(loan: Option<Self>) -> [u64; Self::WORDS] {
        // SAFETY: a loan is nothing but words.
        loan.map_or([0; _], |loan| unsafe { std::mem::transmute(loan) })
    }

    pub fn from_words(words: &[u64]) -> Option<Self> {
        // SAFETY: as above.
        let loan: Self = unsafe { std::mem::transmute(*words.first_chunk::<{ Self::WORDS }>()?) };
        (loan.len > 0).then_some(loan)
    }

    pub fn bytes(&self) -> usize {
        self.len as usize
    }

    pub fn shares_gpu_with(&self, other: &Self) -> bool {
        self.gpu == other.gpu
    }

    pub fn is_on(&self, gpu: Gpu) -> bool {
        self.gpu == gpu.context().uuid
    }

    fn allocation(&self) -> (u64, u64) {
        (self.owner, self.id)
    }

    /// Whether the owner must have freed `older` to make this.
    fn replaces(&self, older: &Self) -> bool {
        let overlap = self.start < older.start + older.size && older.start < self.start + self.size;
        self.owner == older.owner && overlap
    }
}

/// Another process's allocation, which stays in the GPU's memory for as long as this lasts.
struct Import {
    context: Handle,
    address: usize,
}

impl Drop for Import {
    fn drop(&mut self) {
        // SAFETY: no mapping is left. A context that has failed has nothing to close.
        _ = within(self.context, || unsafe { driver().close_import(self.address) });
    }
}

/// A loan's address in this process.
pub struct Mapping {
    pub address: usize,
    _import: Option<Arc<Import>>,
}

/// Opening takes 160 µs, so the latest imports stay open, and refusals are remembered.
pub(super) struct Imports {
    latest_first: VecDeque<(Loan, Option<Arc<Import>>)>,
    most_bytes: u64,
}

impl Imports {
    pub fn new() -> Result<Self> {
        Ok(Self { latest_first: VecDeque::new(), most_bytes: settings::CUDA_IPC_LIMIT.value()? })
    }

    fn get(&mut self, context: Handle, loan: &Loan) -> Option<Arc<Import>> {
        const ENABLE_PEER_ACCESS: c_uint = 1;
        let all = &mut self.latest_first;
        let known = all.iter().position(|(known, _)| known.allocation() == loan.allocation());
        let (_, import) = known.and_then(|index| all.remove(index)).unwrap_or_else(|| {
            all.retain(|(older, _)| !loan.replaces(older));
            // SAFETY: the driver checks the handle.
            let open = |address| unsafe {
                driver().import_memory(address, loan.handle, ENABLE_PEER_ACCESS)
            };
            let address = within(context, || output(open)).ok();
            (*loan, address.map(|address| Arc::new(Import { context, address })))
        });
        all.push_front((*loan, import.clone()));
        if known.is_none() {
            self.trim();
        }
        import
    }

    fn trim(&mut self) {
        let mut room = self.most_bytes;
        self.latest_first.truncate(MOST_IMPORTS);
        self.latest_first.retain(|(loan, import)| {
            import.is_none() || room.checked_sub(loan.size).inspect(|&left| room = left).is_some()
        });
    }
}

impl Gpu {
    fn allows_ipc(self) -> bool {
        self.context().imports.lock().unwrap().most_bytes > 0
    }

    /// `None` unless the bytes lie in one allocation that the driver can export.
    pub fn lend(self, address: usize, len: usize) -> Option<Loan> {
        let Allocation { id, start, len: size, can_export, .. } = Allocation::at(address)?;
        if !(can_export && len > 0 && address + len <= start + size && self.allows_ipc()) {
            return None;
        }
        let (context, mut handle) = (self.context(), IpcHandle([0; _]));
        // SAFETY: the driver only stores the handle.
        within(context.handle, || unsafe { driver().export_memory(&mut handle, start) }).ok()?;
        let [id, start, size, offset, len] =
            [id, start, size, address - start, len].map(|n| n as u64);
        Some(Loan { owner: (*OWN_NAME)?, id, start, size, offset, len, gpu: context.uuid, handle })
    }

    /// `None` where the driver refuses, as it does between GPUs that cannot reach each other.
    pub fn borrow(self, loan: &Loan) -> Option<Mapping> {
        let (context, offset) = (self.context(), loan.offset as usize);
        if Some(loan.owner) == *OWN_NAME {
            let address = loan.start as usize + offset;
            let is_here = super::locate(std::ptr::without_provenance(address)).ok()? == Some(self);
            return is_here.then_some(Mapping { address, _import: None });
        }
        let import = self
            .allows_ipc()
            .then(|| context.imports.lock().unwrap().get(context.handle, loan))??;
        Some(Mapping { address: import.address + offset, _import: Some(import) })
    }
}
