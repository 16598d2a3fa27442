//! Work on the host, in the order of one of the program's streams.
//!
//! At each *step* the stream writes a word, and may wait for another while a thread of ours does the
//! work. That work never calls CUDA, which may be holding a lock or a queue for the very stream
//! that waits. Data therefore moves on the stream itself, to and from a [`Room`].

mod copies;
mod room;

use std::ffi::{c_int, c_uint};
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};

use super::driver::{Handle, driver, event, output, pinned, within};
use super::{Gpu, defer, presence};
use crate::error::{Doing, Result};
use crate::os::background;
use crate::{ensure, error};
use copies::Copies;
pub use room::Room;
use room::Rooms;

static RELAYS: Mutex<Vec<Weak<Mutex<Relay>>>> = Mutex::new(Vec::new());

type Work = Box<dyn FnOnce() -> Result + Send>;

/// The start of a relay's pinned memory. Its copies and its rooms have the rest.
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

/// A relay's pinned memory, which a request's room may need for longer than the relay lasts.
struct Memory {
    gpu: Gpu,
    address: usize,
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the stream, the thread and all rooms have finished with it.
        defer(within(self.gpu.context().handle, || unsafe { driver().free_pinned(self.address) }));
    }
}

pub struct Relay {
    pub gpu: Gpu,
    stream: Handle,
    /// Follows all that we have put on the stream, which the program may destroy before us.
    event: Handle,
    memory: Arc<Memory>,
    has_memory_operations: bool,
    steps: u64,
    next_step: Vec<Work>,
    /// Whether the stream will wait for that step. Each wait lets a shared GPU switch away.
    waits: bool,
    copies: Copies,
    rooms: Rooms,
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
            let bytes = size_of::<Steps>() + Copies::BYTES + Rooms::BYTES;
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
        let copies = memory + size_of::<Steps>();
        let relay = Self {
            gpu,
            stream,
            event,
            memory: Arc::new(Memory { gpu, address: memory }),
            has_memory_operations,
            steps: 0,
            next_step: Vec::new(),
            waits: false,
            copies: Copies::at(copies, kernel),
            rooms: Rooms::at(copies + Copies::BYTES),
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
            let planned = plan(self).and_then(|()| self.launch_copies());
            self.next_step.clear();
            self.copies.entries = 0;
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
        (self.waits, self.copies.is_slot_in_use) = (true, false);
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
        let (Steps { reached, done }, step) = (Steps::at(self.memory.address), self.steps + 1);
        // SAFETY: both words are in pinned memory.
        unsafe {
            if self.has_memory_operations {
                driver().write_value(self.stream, reached.as_ptr().addr(), step, FENCED)?;
                if std::mem::take(&mut self.waits) {
                    driver().wait_for_value(self.stream, done.as_ptr().addr(), step, AT_LEAST)?;
                }
            } else {
                driver().launch_on_host(self.stream, on_host, self.memory.address)?;
            }
        }
        self.steps = step;
        self.thread.send(std::mem::take(&mut self.next_step)).expect("the thread outlives us");
        Ok(())
    }

    /// Waits for all that we have put on the stream, and for the thread.
    pub fn finish(&self) -> Result {
        // SAFETY: the event is ours.
        within(self.gpu.context().handle, || unsafe { driver().synchronize_event(self.event) })?;
        await_step(&Steps::at(self.memory.address).done, self.steps, || ());
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let finished = self.finish();
        if finished.is_err() {
            // The thread may still be waiting for a step.
            std::mem::forget(self.memory.clone());
        }
        // SAFETY: the event is ours.
        let destroy = || unsafe { driver().destroy_event(self.event) };
        defer(finished.and_then(|()| within(self.gpu.context().handle, destroy)));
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
