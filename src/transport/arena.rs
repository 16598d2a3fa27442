//! Space for payloads that readers give back in the order of writing.

use std::collections::VecDeque;

const ALIGNMENT: usize = 64;
/// Bounds the bookkeeping when payloads are small.
const MOST_LEASES: usize = 1024;

/// Each lease has a ticket, by which its owner can tell that the readers are done with it. Asking
/// costs a cache miss, so the arena asks only when it is short of room.
pub struct Arena<Ticket> {
    capacity: usize,
    next: usize,
    leases: VecDeque<(usize, Ticket)>,
}

impl<Ticket: Copy> Arena<Ticket> {
    pub const fn new(capacity: usize) -> Self {
        Self { capacity, next: 0, leases: VecDeque::new() }
    }

    /// The offset of `len` free bytes; or else the ticket that is in the way.
    #[inline]
    pub fn lease(
        &mut self,
        len: usize,
        ticket: Ticket,
        mut released: impl FnMut(Ticket) -> bool,
    ) -> Result<usize, Ticket> {
        debug_assert!((1..=self.capacity).contains(&len));
        let len = len.next_multiple_of(ALIGNMENT);
        let start = if self.next + len <= self.capacity { self.next } else { 0 };
        // Skipping the end of the arena passes over the leases there too.
        let claimed = if start == self.next { len } else { self.capacity - self.next + len };
        while let Some(&(oldest, ticket)) = self.leases.front() {
            let room = if oldest < self.next { oldest + self.capacity } else { oldest } - self.next;
            if room >= claimed && self.leases.len() < MOST_LEASES {
                break;
            }
            if !released(ticket) {
                return Err(ticket);
            }
            self.leases.pop_front();
        }
        self.leases.push_back((start, ticket));
        self.next = start + len;
        Ok(start)
    }

    /// Goes back to the start early, if as much is free there as is in use. Repeating the same
    /// addresses spares the caches and the TLB.
    #[inline]
    pub fn rewind(&mut self, released: impl Fn(Ticket) -> bool) {
        while self.leases.front().is_some_and(|&(_, ticket)| released(ticket)) {
            self.leases.pop_front();
        }
        match self.leases.front() {
            None => self.next = 0,
            Some(&(oldest, _)) if oldest < self.next && self.next <= 2 * oldest => {
                self.next = self.capacity
            }
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn live_leases_never_overlap(steps in prop::collection::vec((1..=1024usize, 0..3usize), 1..200)) {
            let mut arena = Arena::new(1024);
            let mut live: VecDeque<(usize, usize, usize)> = VecDeque::new();
            for (ticket, (len, releases)) in steps.into_iter().enumerate() {
                live.drain(..releases.min(live.len()));
                if ticket % 3 == 0 {
                    arena.rewind(|ticket| live.iter().all(|lease| lease.0 != ticket));
                }
                match arena.lease(len, ticket, |ticket| live.iter().all(|lease| lease.0 != ticket)) {
                    Ok(start) => {
                        prop_assert!(start + len <= 1024);
                        prop_assert!(live.iter().all(|&(_, from, to)| to <= start || start + len <= from));
                        live.push_back((ticket, start, start + len));
                    }
                    Err(blocker) => prop_assert_eq!(Some(blocker), live.front().map(|lease| lease.0)),
                }
            }
        }
    }
}
