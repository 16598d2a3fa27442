//! Giving a new communicator its streams.

use crate::coll::{Call, Kind, Turn};
use crate::comm::{Comm, Streams};
use crate::ensure;
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::{Context, Waiting};

/// Every rank passes streams, or none does.
pub async fn with_streams(comm: Comm, own: Option<Vec<Id>>, waiting: Waiting) -> Result<Comm> {
    let Some(own) = own else { return Ok(comm) };
    let (count, limit) = (own.len() as u64, Streams::LIMIT);
    let agree = async move |call: &mut Call| {
        let counts = call.allgather_words(&[count]).await;
        let counts: Vec<_> = counts.iter().map(|&count| count as usize).collect();
        let most = counts.iter().copied().max().unwrap_or(0);
        let fresh: Vec<_> = (0..most.min(limit).pow(2)).map(|_| Context::fresh().0).collect();
        (counts, most, call.broadcast_words(&fresh, 0).await)
    };
    let (counts, most, contexts) =
        Turn::take(&comm.team, Kind::Construct).run(waiting, agree).await?;
    ensure!(most <= limit, Arg, "a rank has {most} streams, but the limit is {limit}");
    let streams = Streams::new(own, counts, contexts.into_iter().map(Context));
    Ok(Comm { streams: Some(Box::new(streams)), ..comm })
}
