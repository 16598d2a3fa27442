//! Steps of the library's own collectives, which pass numbers.

use std::iter::once;

use super::{Blocks, Call};
use crate::datatype::{Buffer, Datatype, Packed};
use crate::handle::Id;
use crate::reduce::{Builtin, Op, Reducer};

impl Call<'_> {
    /// Gives every rank of the local group `root`'s words. All must pass equally many.
    pub async fn broadcast_words(&mut self, words: &[u64], root: usize) -> Vec<u64> {
        let words = Packed::from_words(words.iter().copied());
        self.broadcast(&words.whole(), root).await;
        words.words().collect()
    }

    /// Every local rank's words, in rank order. All must pass equally many.
    pub async fn allgather_words(&mut self, words: &[u64]) -> Vec<u64> {
        let all = Packed::from_words(words.repeat(self.size()));
        let len = size_of_val(words);
        self.allgather(None, &Blocks::Regular { first: all.part(0..len), stride: len as isize })
            .await;
        all.words().collect()
    }

    /// Combines the local ranks' words bit by bit. All must pass equally many.
    pub(super) async fn allreduce_words(&mut self, op: Builtin, words: &[u64]) -> Vec<u64> {
        let reducer = Reducer::new(Op::builtin(op as usize), Datatype::byte(), Id::NULL);
        let words = Packed::from_words(words.iter().copied());
        self.reduce(&reducer.expect("bytes have bits"), &words, &words, None).await;
        words.words().collect()
    }

    /// Takes each list of words to a local rank. Gives the lists for us, in their senders' order.
    pub async fn deliver_words(
        &mut self,
        lists: impl IntoIterator<Item = (usize, Vec<u64>)>,
    ) -> Vec<Vec<u64>> {
        let lists: Vec<_> =
            lists.into_iter().map(|(rank, words)| (rank, Packed::from_words(words))).collect();
        let arrived = self.deliver(lists.iter().map(|(rank, words)| (*rank, words.whole()))).await;
        let mut parcels: Vec<_> = arrived.parcels().collect();
        parcels.sort_by_key(|parcel| parcel.from);
        let words = |data: &[u8]| Packed::from_bytes(data.into()).words().collect();
        parcels.iter().filter_map(|parcel| parcel.data.map(words)).collect()
    }

    /// On an intercommunicator, trades rank 0's data for that of the other group's rank 0.
    pub(super) async fn trade_leaders(&mut self, ours: &Buffer, theirs: &Buffer) {
        if self.rank() == 0 {
            self.exchange(self.team.partners(), once((0, ours.clone())), once((0, theirs.clone())))
                .await;
        }
    }

    /// Gives every rank the `count` words that the other group's rank 0 holds.
    pub async fn trade_words(&mut self, ours: &[u64], count: usize) -> Vec<u64> {
        let (ours, theirs) =
            (Packed::from_words(ours.iter().copied()), Packed::from_words(vec![0; count]));
        self.trade_leaders(&ours.whole(), &theirs.whole()).await;
        self.broadcast(&theirs.whole(), 0).await;
        theirs.words().collect()
    }
}
