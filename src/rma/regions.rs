//! The memory that a rank has attached to a dynamic window, listed where origins can check it.

use std::cell::UnsafeCell;
use std::ops::Range;

use super::gate::Gate;
use crate::ensure;
use crate::error::Result;

/// The list is sparse, so only the part in use costs memory.
const MOST: usize = 1 << 18;

#[repr(C)]
pub struct Regions {
    gate: Gate,
    list: UnsafeCell<List>,
}

// SAFETY: the gate guards the list.
unsafe impl Sync for Regions {}

/// Sorted by start. Regions may overlap, as other MPIs let them.
#[repr(C)]
struct List {
    len: usize,
    regions: [Region; MOST],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Region {
    start: usize,
    end: usize,
}

impl List {
    fn starting_by(&self, address: usize) -> &[Region] {
        let regions = &self.regions[..self.len];
        &regions[..regions.partition_point(|region| region.start <= address)]
    }

    fn covers(&self, Range { mut start, end }: Range<usize>) -> bool {
        while start < end {
            match self.starting_by(start).iter().rfind(|region| region.end > start) {
                Some(region) => start = region.end,
                None => return false,
            }
        }
        true
    }
}

impl Regions {
    fn change<T>(&self, change: impl FnOnce(&mut List) -> T) -> T {
        // SAFETY: the gate keeps everyone else out.
        self.gate.exclusive(|| change(unsafe { &mut *self.list.get() }))
    }

    pub fn attach(&self, start: usize, len: usize) -> Result {
        self.change(|list| {
            ensure!(list.len < MOST, RmaAttach, "a rank can attach at most {MOST} regions");
            let index = list.starting_by(start).len();
            list.regions.copy_within(index..list.len, index + 1);
            list.regions[index] = Region { start, end: start.saturating_add(len) };
            list.len += 1;
            Ok(())
        })
    }

    /// Like MPICH, lets an address pass that is not attached.
    pub fn detach(&self, start: usize) {
        self.change(|list| {
            let earlier = list.starting_by(start);
            if earlier.last().is_some_and(|region| region.start == start) {
                let next = earlier.len();
                list.regions.copy_within(next..list.len, next - 1);
                list.len -= 1;
            }
        });
    }

    pub(super) fn cover(&self, door: usize, addresses: Range<usize>) -> bool {
        let _passage = self.gate.pass(door);
        // SAFETY: the gate keeps the writer out.
        unsafe { &*self.list.get() }.covers(addresses)
    }
}
