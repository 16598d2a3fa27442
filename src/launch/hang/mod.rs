//! Proving a deadlock from what waiting ranks say.
//!
//! Once every live rank has said that it is helpless, we probe them all. Each answers only after a
//! fresh look for work. If all answer from the same episodes, then there was a moment at which none
//! was doing anything and nothing was on its way, so nothing will ever happen again.

mod report;

use std::collections::BTreeMap;

use super::rank::Rank;
use crate::pmi::hang::{Account, Probe, Word};
use crate::pmi::wire::Message;

#[derive(Default)]
pub struct Inquiry {
    wave: u64,
    /// The episodes of the ranks that the present wave has probed.
    probed: BTreeMap<usize, u64>,
    /// The episodes of the ranks that have been helpless since, and whether they said so in answer.
    helpless: BTreeMap<usize, (u64, bool)>,
    accounts: BTreeMap<usize, Account>,
    pub has_outsiders: bool,
}

/// Probes to send, each with its rank.
type Outbox = Vec<(usize, Message)>;

/// The ranks that may be waiting in our library.
fn witnesses(ranks: &[Rank]) -> impl Iterator<Item = usize> {
    let may_answer = |rank: &&Rank| rank.takes_probes && !rank.exited && !rank.in_barrier;
    ranks.iter().filter(may_answer).map(|rank| rank.place.index)
}

impl Inquiry {
    pub fn hear(&mut self, speaker: &mut Rank, word: Word) {
        let rank = speaker.place.index;
        match word {
            Word::Ready => speaker.takes_probes = true,
            Word::Outsiders => self.has_outsiders = true,
            Word::Waiting { episode, wave, is_helpless, account } => {
                self.accounts.extend(account.map(|account| (rank, account)));
                self.helpless.remove(&rank);
                self.helpless.extend(is_helpless.then_some((rank, (episode, wave == self.wave))));
            }
        }
    }

    pub fn proves_deadlock(&mut self, ranks: &[Rank], outbox: &mut Outbox) -> bool {
        let mut live = ranks.iter().filter(|rank| !rank.exited).map(|rank| rank.place.index);
        if self.has_outsiders || !live.all(|rank| self.helpless.contains_key(&rank)) {
            return false;
        }
        let mut heard = std::mem::take(&mut self.helpless);
        heard.retain(|&rank, _| !ranks[rank].exited);
        let unchanged = self.probed.iter().map(|(&rank, &episode)| (rank, (episode, true)));
        if !heard.is_empty() && unchanged.eq(heard.clone()) {
            return true;
        }
        self.probed = heard.into_iter().map(|(rank, (episode, _))| (rank, episode)).collect();
        self.wave += 1;
        outbox.extend(self.probed.keys().map(|&rank| (rank, self.probe(false))));
        false
    }

    pub fn ask_for_accounts(&self, ranks: &[Rank], outbox: &mut Outbox) {
        outbox.extend(witnesses(ranks).map(|rank| (rank, self.probe(true))));
    }

    pub fn has_all_accounts(&self, ranks: &[Rank]) -> bool {
        witnesses(ranks).all(|rank| self.accounts.contains_key(&rank))
    }

    /// A paragraph for each kind of rank, each line after a newline.
    pub fn report(&self, ranks: &[Rank]) -> String {
        report::write(ranks, &self.accounts)
    }

    fn probe(&self, wants_account: bool) -> Message {
        Message::holding("probe", &Probe { wave: self.wave, wants_account })
    }
}
