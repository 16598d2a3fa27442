//! The segment that a node's processes share.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::doorbell::{Doorbell, LONG_SLEEP};
use super::layout::{CPU_BITS, Layout};
use super::primitives::{AtomicU32, AtomicU64, sleep, wake_all};
use super::seats::Seats;
use crate::datatype::Representation;
use crate::error::{Doing, Result};
use crate::os::{cpus, memory::SharedMemory};
use crate::transport::Process;

/// The mapping lasts as long as the process.
pub struct Node {
    memory: SharedMemory,
    pub(super) layout: Layout,
    pub me: Process,
    /// In rising order.
    members: Vec<Process>,
    /// How many members have no gap before them.
    run: u32,
    own_doorbell: &'static Doorbell,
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

    /// `on_host` exceeds the number of members when several nodes are known to share a host.
    pub fn attach(
        memory: impl AsFd,
        me: Process,
        members: Vec<Process>,
        on_host: usize,
    ) -> Result<&'static Self> {
        let processes = members.len();
        let layout = Layout::new(processes);
        let memory = SharedMemory::map(memory, layout.size).doing("map shared memory")?;
        let throttled = (on_host > 1 && cpus::quota().is_some_and(|quota| quota < on_host as f64))
            || (on_host > processes && cpus::online() < on_host);
        // SAFETY: the layout puts these types there.
        let (doorbells, cpu_count) = unsafe {
            (
                memory.slice(layout.doorbells.offset(0), processes),
                memory.at(layout.cpu_count.offset(0)),
            )
        };
        let cpus_needed = if throttled { u32::MAX } else { processes as u32 };
        let run = (members[0]..).zip(&members).take_while(|(next, member)| next == *member).count()
            as u32;
        let own_doorbell = &doorbells[members.partition_point(|&member| member < me)];
        let node = Self {
            memory,
            layout,
            me,
            members,
            run,
            own_doorbell,
            doorbells,
            cpu_count,
            cpus_needed,
        };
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
        codes[self.place_of_member(self.me)].store(Representation::NATIVE.code().into(), Relaxed);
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

    pub fn seats(&self) -> Seats {
        // SAFETY: the layout puts this type there.
        Seats(unsafe { self.memory.slice(self.layout.seats.offset(0), CPU_BITS) })
    }

    /// The processes that share this memory, in rising order.
    pub fn members(&self) -> &[Process] {
        &self.members
    }

    /// Where `process` stands among [`Self::members`], if it does.
    #[inline(always)]
    pub fn place(&self, process: Process) -> Option<usize> {
        match process.wrapping_sub(self.members[0]) {
            place if place < self.run => Some(place as usize),
            _ if self.run as usize == self.members.len() => None,
            _ => self.members.binary_search(&process).ok(),
        }
    }

    #[inline(always)]
    pub fn holds(&self, process: Process) -> bool {
        self.place(process).is_some()
    }

    #[inline(always)]
    pub(super) fn place_of_member(&self, member: Process) -> usize {
        self.place(member).expect("the process is on this node")
    }

    #[inline(always)]
    pub fn own_doorbell(&self) -> &'static Doorbell {
        self.own_doorbell
    }

    #[inline(always)]
    pub fn doorbell(&self, member: Process) -> &'static Doorbell {
        &self.doorbells[self.place_of_member(member)]
    }

    #[inline(always)]
    pub(super) fn memory(&self) -> &SharedMemory {
        &self.memory
    }
}
