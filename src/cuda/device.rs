//! What we keep in each of the program's contexts: a stream, pinned memory, kernels and mappings.

use std::ffi::{CString, c_int, c_uint};
use std::num::NonZeroU16;
use std::ptr::null;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::bounce::Wall;
use super::copy::Table;
use super::driver::{Handle, driver, output, pinned, within};
use super::ipc::Imports;
use super::sharing::Standing;
use super::staging::{Operand, Pool};
use crate::ensure;
use crate::error::Result;

/// The threads in a block of any of our kernels.
pub const THREADS: usize = 256;

/// The library's own threads come here at any thread level, so these are not [`crate::sync`]'s locks.
static CONTEXTS: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Whether there has been a [`Gpu`].
#[inline(always)]
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// A context in which the program has given us memory or a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gpu(NonZeroU16);

pub(super) struct Context {
    pub handle: Handle,
    /// A context that was reset keeps its handle, but not its id or anything that we made in it.
    id: u64,
    pub ordinal: c_int,
    pub uuid: [u64; 2],
    pub imports: Mutex<Imports>,
    pub standings: [Mutex<Standing>; 2],
    pub operand: Mutex<Operand>,
    device: Mutex<Device>,
}

pub(super) struct Device {
    pub queue: Queue,
    pub pool: Pool,
    pub wall: Wall,
}

/// Our own stream, which waits for none of the program's.
pub(super) struct Queue {
    pub stream: Handle,
    pub table: Table,
    kernels: FxHashMap<String, Handle>,
}

impl Gpu {
    pub(super) fn of(handle: Handle) -> Result<Self> {
        // SAFETY: the driver has given us the context.
        let id = output(|id| unsafe { driver().context_id(handle, id) })?;
        let mut contexts = CONTEXTS.lock().unwrap();
        let index = contexts.iter().position(|context| context.id == id).unwrap_or(contexts.len());
        ensure!(index < u16::MAX.into(), Other, "the program has used {index} CUDA contexts");
        if index == contexts.len() {
            contexts.push(Box::leak(Box::new(within(handle, || Context::new(handle, id))?)));
            IS_IN_USE.store(true, Relaxed);
        }
        Ok(Self(NonZeroU16::MIN.saturating_add(index as u16)))
    }

    /// The context that CUDA's runtime uses on that device.
    pub(super) fn primary(ordinal: c_int) -> Result<Self> {
        let known = CONTEXTS.lock().unwrap().len();
        // SAFETY: the driver has given us the ordinal. It counts references, and we keep our first.
        unsafe {
            let gpu = Self::of(output(|handle| driver().retain_primary_context(handle, ordinal))?)?;
            if gpu.0.get() as usize <= known {
                driver().release_primary_context(ordinal)?;
            }
            Ok(gpu)
        }
    }

    pub(super) fn context(self) -> &'static Context {
        CONTEXTS.lock().unwrap()[self.0.get() as usize - 1]
    }

    pub(super) fn with<T>(self, work: impl FnOnce(&mut Device) -> Result<T>) -> Result<T> {
        let context = self.context();
        within(context.handle, || work(&mut context.device.lock().unwrap()))
    }

    /// Runs the kernel `name` on enough threads for `items`, and waits for it. The first time,
    /// the driver compiles it from the PTX that `source` gives.
    ///
    /// # Safety
    /// The kernel takes these arguments, and may touch the memory that they lead to.
    pub unsafe fn run(
        self,
        name: &str,
        source: impl FnOnce() -> String,
        items: usize,
        arguments: &[usize],
    ) -> Result {
        const MOST_BLOCKS: usize = 1 << 14;
        self.with(|Device { queue, .. }| {
            let blocks = items.div_ceil(THREADS).min(MOST_BLOCKS);
            // SAFETY: passed on from the caller.
            unsafe { launch(queue.kernel(name, source)?, blocks, arguments, queue.stream)? };
            queue.finish()
        })
    }
}

impl Context {
    fn new(handle: Handle, id: u64) -> Result<Self> {
        const NON_BLOCKING: c_uint = 1;
        // SAFETY: the driver only stores its answers, and takes any priority as the nearest it has.
        let (ordinal, uuid, stream) = unsafe {
            let ordinal = output(|ordinal| driver().current_device(ordinal))?;
            (
                ordinal,
                output(|uuid| driver().device_uuid(uuid, ordinal))?,
                output(|stream| driver().create_stream(stream, NON_BLOCKING, -100))?,
            )
        };
        let imports = Mutex::new(Imports::new()?);
        let mut next = pinned(Pool::BYTES + Wall::BYTES + Operand::BYTES + Table::BYTES)?;
        let mut take = |len: usize| {
            next += len;
            next - len
        };
        let (pool, wall) = (Pool::at(take(Pool::BYTES))?, Wall::at(take(Wall::BYTES))?);
        let operand = Mutex::new(Operand(take(Operand::BYTES)));
        let table = Table::at(take(Table::BYTES), 0);
        let queue = Queue { stream, table, kernels: Default::default() };
        let device = Mutex::new(Device { queue, pool, wall });
        Ok(Self {
            handle,
            id,
            ordinal,
            uuid,
            imports,
            standings: Default::default(),
            operand,
            device,
        })
    }
}

impl Queue {
    pub fn kernel(&mut self, name: &str, source: impl FnOnce() -> String) -> Result<Handle> {
        if let Some(&kernel) = self.kernels.get(name) {
            return Ok(kernel);
        }
        let [source, entry] = [source(), name.into()].map(|text| CString::new(text).unwrap());
        // SAFETY: both are C strings.
        let kernel = unsafe {
            let module = output(|module| driver().load_module(module, source.as_ptr()))?;
            output(|kernel| driver().module_function(kernel, module, entry.as_ptr()))?
        };
        self.kernels.insert(name.into(), kernel);
        Ok(kernel)
    }

    /// Waits for everything that has been started.
    pub fn finish(&mut self) -> Result {
        self.table.clear();
        // SAFETY: the stream is ours.
        unsafe { driver().synchronize_stream(self.stream) }
    }
}

/// # Safety
/// As for [`Gpu::run`].
pub(super) unsafe fn launch(
    kernel: Handle,
    blocks: usize,
    arguments: &[usize],
    stream: Handle,
) -> Result {
    let places: Vec<_> = arguments.iter().map(std::ptr::from_ref).collect();
    let (blocks, threads) = (blocks as c_uint, THREADS as c_uint);
    // SAFETY: passed on from the caller.
    unsafe {
        driver().launch(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, places.as_ptr(), null())
    }
}
