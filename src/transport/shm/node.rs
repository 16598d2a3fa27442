//! The segment that a node's processes share.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::doorbell::{Doorbell, LONG_SLEEP};
use super::layout::{CPU_BITS, Layout};
use super::primitives::{AtomicU32, AtomicU64, sleep, wake_all};
use crate::datatype::Representation;
use crate::error::{Doing, Result};
use crate::os::{cpus, memory::SharedMemory};
use crate::transport::Process;

/// The mapping lasts as long as the process.
pub struct Node {
    memory: SharedMemory,
    pub(super) layout: Layout,
    pub me: Process,
    doorbells: &'static [Doorbell],
    cpu_count: &'static AtomicU32,
    /// The CPUs without which the node is crowded; no number will do under a tight quota.
    cpus_needed: u32,
}

impl Node {
    /// Makes the memory that every process then passes to [`Self::attach`].
    pub fn allocate(processes: usize) -> Result<OwnedFd> {
        SharedMemory::create(Layout::new(processes).size).doing("create shared memory")
    }

    pub fn attach(memory: impl AsFd, me: Process, processes: usize) -> Result<&'static Self> {
        let layout = Layout::new(processes);
        let memory = SharedMemory::map(memory, layout.size).doing("map shared memory")?;
        let throttled =
            processes > 1 && cpus::quota().is_some_and(|quota| quota < processes as f64);
        // SAFETY: the layout puts these types there.
        let (doorbells, cpu_count) = unsafe {
            (
                memory.slice(layout.doorbells.offset(0), processes),
                memory.at(layout.cpu_count.offset(0)),
            )
        };
        let cpus_needed = if throttled { u32::MAX } else { processes as u32 };
        let node = Self { memory, layout, me, doorbells, cpu_count, cpus_needed };
        node.add_own_cpus();
        Ok(Box::leak(Box::new(node)))
    }

    fn add_own_cpus(&self) {
        for cpu in cpus::allowed() {
            let (word, bit) = (cpu % CPU_BITS / 64, 1 << (cpu % 64));
            // SAFETY: the layout puts this type there.
            let word: &AtomicU64 = unsafe { self.memory.at(self.layout.cpu_words.offset(word)) };
            if word.load(Relaxed) & bit == 0 && word.fetch_or(bit, Relaxed) & bit == 0 {
                self.cpu_count.fetch_add(1, Relaxed);
            }
        }
    }

    /// Waits for the node's processes, which each call this once, and lists their representations.
    pub fn call_roll(&self) -> impl Iterator<Item = Representation> {
        let roll = self.layout.roll;
        // SAFETY: the layout puts this type there.
        let roll: &[AtomicU32] = unsafe { self.memory.slice(roll.offset(0), roll.count) };
        let (present, codes) = roll.split_first().unwrap();
        codes[self.me as usize].store(Representation::NATIVE.code().into(), Relaxed);
        if present.fetch_add(1, AcqRel) as usize + 1 == codes.len() {
            wake_all(present);
        }
        while let count = present.load(Acquire)
            && (count as usize) < codes.len()
        {
            sleep(present, count, LONG_SLEEP);
        }
        codes.iter().map(|code| Representation::from_code(code.load(Relaxed) as u8))
    }

    /// Whether the processes outnumber the CPUs that affinity and cgroup allow them.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.cpu_count.load(Relaxed) < self.cpus_needed
    }

    pub fn processes(&self) -> usize {
        self.layout.processes
    }

    #[inline(always)]
    pub fn doorbell(&self, process: Process) -> &'static Doorbell {
        &self.doorbells[process as usize]
    }

    #[inline(always)]
    pub(super) fn memory(&self) -> &SharedMemory {
        &self.memory
    }
}
