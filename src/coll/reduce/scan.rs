//! Scans. Recursive doubling combines each prefix in the order that `fold` would.

use super::Operands;
use super::fold::whole_units;
use crate::coll::rounds::Pieces;
use crate::coll::{Brief, Call, Collective, Direct, Kind, Signature, choose};
use crate::datatype::Packed;
use crate::reduce::Reducer;

pub struct Scan {
    pub operands: Operands,
    pub inclusive: bool,
}

impl Collective for Scan {
    fn signature(&self) -> Signature {
        self.operands.signature(if self.inclusive { Kind::Scan } else { Kind::Exscan })
    }

    fn direct(&self, call: &Call) -> Option<Direct<'_>> {
        Direct::scan(&self.operands, self.inclusive, call.rank())
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let Operands { reducer, input, output: destination, .. } = &self.operands;
        let (input, output) = (Packed::reading(input), Packed::writing(destination));
        let operands = call.rank() + usize::from(self.inclusive);
        if let Some(rounds) = call.scanning(reducer, &input, &output, operands) {
            call.circulate(rounds).await;
        } else {
            Box::pin(call.scan_by_doubling(reducer, &input, &output, self.inclusive)).await;
        }
        if operands > 0 {
            call.hand_in(&output, destination);
        }
    }
}

impl Brief for Scan {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let (input, output) = &self.operands.as_they_lie()?;
        let operands = call.rank() + usize::from(self.inclusive);
        call.try_round(call.scanning(&self.operands.reducer, input, output, operands)?)
    }
}

impl Call<'_> {
    async fn scan_by_doubling(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        inclusive: bool,
    ) {
        let (team, rank, size) = (self.team, self.rank(), self.size());
        let segments = Pieces::ending_short(input.len, whole_units(reducer, choose::SCAN_SEGMENT));
        let room = segments.size.min(input.len);
        let received = Packed::scratch(if rank > 0 || size > 2 { room } else { 0 });
        let sums = Packed::scratch(if size > 2 { room } else { 0 });
        for round in 0..segments.count {
            let segment = segments.of(input.len, round);
            let (start, len) = (segment.start, segment.len());
            // `total` covers the ranks that differ from ours only below `bit`, and `prefix` those up to ours.
            let mut total = (input, start);
            let mut prefix = inclusive.then_some(input);
            for bit in (0..size.next_power_of_two().ilog2()).map(|level| 1 << level) {
                let (partner, goes_on) = (rank ^ bit, 2 * bit < size);
                if partner >= size {
                    continue;
                }
                let send = (partner > rank || goes_on)
                    .then(|| (partner, total.0.part(total.1..total.1 + len)));
                let receive = (partner < rank || goes_on).then(|| (partner, received.part(0..len)));
                let transfers = self.launch(&team.local, send, receive);
                self.complete(&transfers).await;
                if self.error.is_some() || len == 0 {
                    continue;
                }
                let (theirs, ours) = (received.at(0), total.0.at(total.1));
                if goes_on {
                    let (left, right) =
                        if partner < rank { (theirs, ours) } else { (ours, theirs) };
                    // SAFETY: all three are `len` long, and the result is one operand or apart.
                    unsafe { reducer.combine(left, right, sums.at(0), len) };
                    total = (&sums, 0);
                }
                if partner < rank {
                    match prefix.replace(output) {
                        // SAFETY: as above.
                        Some(prefix) => unsafe {
                            reducer.combine(theirs, prefix.at(start), output.at(start), len)
                        },
                        None => output.part(segment.clone()).copy_from(&received.part(0..len)),
                    }
                }
            }
            if inclusive && rank == 0 && input.at(0) != output.at(0) {
                output.part(segment.clone()).copy_from(&input.part(segment));
            }
        }
    }
}
