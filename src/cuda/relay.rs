//! Work on the host, in the order of one of the program's streams.
//!
//! At each *step* the stream writes a word, and may wait for another while a thread of ours does the
//! work. That thread never calls CUDA, which may be holding a lock or a queue for the very stream
//! that waits. Data therefore moves on the stream itself, by kernels that read their table late.

use std::ffi::{c_int, c_uint};
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};

use super::copy::Table;
use super::device::launch;
use super::driver::{Handle, driver, event, output, pinned, within};
use super::{Gpu, Move, defer, presence};
use crate::error::{Doing, Result};
use crate::os::background;
use crate::{ensure, error};

const SLOT_BYTES: usize = 4 << 20;

static RELAYS: Mutex<Vec<Weak<Mutex<Relay>>>> = Mutex::new(Vec::new());

type Work = Box<dyn FnOnce() -> Result + Send>;

/// The start of a relay's pinned memory. The table and the slot follow.
#[repr(C, align(256))]
struct Steps {
    reached: AtomicU64,
    done: AtomicU64,
}

impl Steps {
    fn at(memory: usize) -> &'static Self {
        // SAFETY: the memory outlasts every step.
        unsafe { &*with_exposed_provenance(memory) }
    }
}

pub struct Relay {
    pub gpu: Gpu,
    stream: Handle,
    /// Follows all that we have put on the stream, which the program may destroy before us.
    event: Handle,
    kernel: Handle,
    memory: usize,
    has_memory_operations: bool,
    steps: u64,
    next_step: Vec<Work>,
    /// Whether the stream will wait for that step. Each wait lets a shared GPU switch away.
    waits: bool,
    /// Whether the thread may still be reading the slot when the stream comes to its present end.
    is_slot_in_use: bool,
    thread: mpsc::Sender<Vec<Work>>,
}

impl Relay {
    /// The thread calls `progress` while it waits for the stream.
    pub fn new(stream: Handle, progress: fn()) -> Result<Arc<Mutex<Self>>> {
        const HAS_64_BIT_MEMORY_OPERATIONS: c_int = 122;
        let driver = presence::loaded().ok_or_else(|| error!(Arg, "CUDA has not been loaded"))?;
        // SAFETY: the program says that this is a stream.
        let gpu = Gpu::of(output(|context| unsafe { driver.stream_context(stream, context) })?)?;
        let (kernel, event, memory) = gpu.with(|device| {
            let bytes = size_of::<Steps>() + Table::BYTES + SLOT_BYTES;
            Ok((device.queue.copy_kernel()?, event()?, pinned(bytes)?))
        })?;
        // SAFETY: the memory is new, and the driver only stores its answer.
        let has_memory_operations = unsafe {
            with_exposed_provenance_mut::<Steps>(memory).write_bytes(0, 1);
            let ordinal = gpu.context().ordinal;
            output(|has| driver.device_attribute(has, HAS_64_BIT_MEMORY_OPERATIONS, ordinal))? != 0
        };
        let (thread, steps) = mpsc::channel();
        background::start(move || serve(memory, steps, progress)).doing("start a thread")?;
        let (steps, next_step, waits, is_slot_in_use) = Default::default();
        let relay = Self {
            gpu,
            stream,
            event,
            kernel,
            memory,
            has_memory_operations,
            steps,
            next_step,
            waits,
            is_slot_in_use,
            thread,
        };
        let (relay, mut relays) = (Arc::new(Mutex::new(relay)), RELAYS.lock().unwrap());
        relays.retain(|relay| relay.strong_count() > 0);
        relays.push(Arc::downgrade(&relay));
        Ok(relay)
    }

    /// Puts on the stream what `plan` asks for.
    pub fn enqueue(&mut self, plan: impl FnOnce(&mut Self) -> Result) -> Result {
        within(self.gpu.context().handle, || {
            // SAFETY: the driver only stores its answer.
            let capture =
                output(|status| unsafe { driver().stream_capture_status(self.stream, status) })?;
            ensure!(capture == 0, UnsupportedOperation, "a CUDA graph cannot capture MPI calls");
            let planned = plan(self).and_then(|()| self.step());
            self.next_step.clear();
            // SAFETY: the event is ours.
            planned.and(unsafe { driver().record_event(self.event, self.stream) })
        })
    }

    /// `work` runs after all that is on the stream, and after earlier work.
    pub fn after(&mut self, work: impl FnOnce() -> Result + Send + 'static) {
        self.next_step.push(Box::new(work));
    }

    /// Like [`Self::after`], but nothing that follows on the stream runs before it.
    pub fn then(&mut self, work: impl FnOnce() -> Result + Send + 'static) {
        self.after(work);
        (self.waits, self.is_slot_in_use) = (true, false);
    }

    fn step(&mut self) -> Result {
        const FENCED: c_uint = 0;
        const AT_LEAST: c_uint = 0;
        unsafe extern "C" fn on_host(memory: usize) {
            let Steps { reached, done } = Steps::at(memory);
            let step = reached.fetch_add(1, Release) + 1;
            await_step(done, step, || ());
        }
        if self.next_step.is_empty() {
            return Ok(());
        }
        let (Steps { reached, done }, step) = (Steps::at(self.memory), self.steps + 1);
        // SAFETY: both words are in pinned memory.
        unsafe {
            if self.has_memory_operations {
                driver().write_value(self.stream, reached.as_ptr().addr(), step, FENCED)?;
                if std::mem::take(&mut self.waits) {
                    driver().wait_for_value(self.stream, done.as_ptr().addr(), step, AT_LEAST)?;
                }
            } else {
                driver().launch_on_host(self.stream, on_host, self.memory)?;
            }
        }
        self.steps = step;
        self.thread.send(std::mem::take(&mut self.next_step)).expect("the thread outlives us");
        Ok(())
    }

    fn table(&self) -> usize {
        self.memory + size_of::<Steps>()
    }

    fn slot(&self) -> usize {
        self.table() + Table::BYTES
    }

    /// The moves for as much of the `rest` of a stream as fits the slot and the table, and its bytes.
    fn part<I: Iterator<Item = Move>>(
        &self,
        rest: Range<usize>,
        gather: impl Fn(Range<usize>, usize) -> I,
    ) -> (usize, Vec<Move>) {
        let moves = gather(rest.start..rest.end.min(rest.start + SLOT_BYTES), self.slot());
        let mut room = Table::ENTRIES - 1;
        let fits = |one: &Move| {
            room.checked_sub(one.blocks().count()).inspect(|&left| room = left).is_some()
        };
        let moves: Vec<_> = moves.take_while(fits).collect();
        (moves.iter().map(|one| one.bytes()).sum(), moves)
    }

    /// Packs into the slot, and needs no step for that if the driver can do it alone.
    unsafe fn fill_slot(&mut self, moves: Vec<Move>) -> Result {
        // SAFETY: passed on from the caller.
        unsafe {
            match moves[..] {
                [only] if only.is_one_copy() => {
                    if self.is_slot_in_use {
                        self.then(|| Ok(()));
                    }
                    self.step().and_then(|()| only.start(self.stream))
                }
                _ => self.copy(moves, || usize::MAX),
            }
        }
    }

    /// Carries out the moves, as far as the number of bytes that `prepare` gives at that time.
    unsafe fn copy(
        &mut self,
        moves: Vec<Move>,
        prepare: impl FnOnce() -> usize + Send + 'static,
    ) -> Result {
        let blocks: Vec<_> = moves.into_iter().flat_map(Move::blocks).collect();
        // Stopping within a block may split it in two.
        let (table, entries) = (self.table(), blocks.len() + 1);
        self.then(move || {
            let (mut table, mut left) = (Table::at(table), prepare());
            let mut blocks = blocks.into_iter().flat_map(|block| {
                let rest = left.saturating_sub(block.bytes());
                block.truncated(std::mem::replace(&mut left, rest))
            });
            (0..entries).for_each(|_| table.push(blocks.next()));
            Ok(())
        });
        self.step()?;
        // SAFETY: passed on from the caller.
        unsafe { launch(self.kernel, entries, &[table], self.stream) }
    }

    /// Appends `len` bytes to `host`. `gather` is as for [`Gpu::download`].
    ///
    /// # Safety
    /// The moves may read their memory when the stream comes to them.
    pub unsafe fn download<I: Iterator<Item = Move>>(
        &mut self,
        len: usize,
        gather: impl Fn(Range<usize>, usize) -> I,
        host: &Arc<Mutex<Vec<u8>>>,
    ) -> Result {
        let mut offset = 0;
        while offset < len {
            let ((bytes, moves), host, slot) =
                (self.part(offset..len, &gather), host.clone(), self.slot());
            // SAFETY: passed on from the caller.
            unsafe { self.fill_slot(moves)? };
            self.is_slot_in_use = true;
            self.after(move || {
                let mut host = host.lock().unwrap();
                host.try_reserve_exact(len - offset)?;
                // SAFETY: the stream has filled the slot, and waits for this step before it does again.
                host.extend_from_slice(unsafe {
                    std::slice::from_raw_parts(with_exposed_provenance(slot), bytes)
                });
                Ok(())
            });
            offset += bytes;
        }
        Ok(())
    }

    /// Stores as much of `len` bytes as `host` has by then.
    ///
    /// # Safety
    /// The moves may write their memory when the stream comes to them.
    pub unsafe fn upload<I: Iterator<Item = Move>>(
        &mut self,
        len: usize,
        gather: impl Fn(Range<usize>, usize) -> I,
        host: &Arc<Mutex<Vec<u8>>>,
    ) -> Result {
        let scatter = |range, slot| gather(range, slot).map(Move::reversed);
        let mut offset = 0;
        while offset < len {
            let ((bytes, moves), host, slot) =
                (self.part(offset..len, scatter), host.clone(), self.slot());
            let provide = move || {
                let host = host.lock().unwrap();
                let rest = host.get(offset..).unwrap_or_default();
                let bytes = bytes.min(rest.len());
                // SAFETY: the slot has room, and the kernel that last used it has ended.
                unsafe {
                    rest.as_ptr().copy_to_nonoverlapping(with_exposed_provenance_mut(slot), bytes)
                };
                bytes
            };
            // SAFETY: passed on from the caller.
            unsafe { self.copy(moves, provide)? };
            offset += bytes;
        }
        Ok(())
    }

    /// Waits for all that we have put on the stream, and for the thread.
    pub fn finish(&self) -> Result {
        // SAFETY: the event is ours.
        within(self.gpu.context().handle, || unsafe { driver().synchronize_event(self.event) })?;
        await_step(&Steps::at(self.memory).done, self.steps, || ());
        Ok(())
    }
}

impl Drop for Relay {
    /// After a fault the thread may still be waiting for a step, and so keeps the memory.
    fn drop(&mut self) {
        // SAFETY: the stream and the thread have finished with both.
        let release =
            || unsafe { driver().destroy_event(self.event).and(driver().free_pinned(self.memory)) };
        defer(self.finish().and_then(|()| within(self.gpu.context().handle, release)));
    }
}

pub fn has_streams() -> bool {
    RELAYS.lock().unwrap().iter().any(|relay| relay.strong_count() > 0)
}

pub fn finish_streams() {
    let relays = RELAYS.lock().unwrap().clone();
    relays.iter().filter_map(Weak::upgrade).for_each(|relay| defer(relay.lock().unwrap().finish()));
}

fn serve(memory: usize, steps: mpsc::Receiver<Vec<Work>>, progress: fn()) {
    for (work, step) in steps.into_iter().zip(1..) {
        let Steps { reached, done } = Steps::at(memory);
        await_step(reached, step, progress);
        work.into_iter().for_each(|work| defer(work()));
        done.store(step, Release);
    }
}

/// A GPU cannot wake a thread, so after a while this looks only now and then.
fn await_step(count: &AtomicU64, step: u64, progress: fn()) {
    let start = Instant::now();
    while count.load(Acquire) < step {
        progress();
        match start.elapsed() < Duration::from_millis(2) {
            true => std::thread::yield_now(),
            false => std::thread::sleep(Duration::from_micros(20)),
        }
    }
}
