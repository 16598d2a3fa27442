//! The steps of collective calls on files, in which one rank's error becomes every rank's.

use std::iter::once;

use smallvec::SmallVec;

use crate::coll::Call;
use crate::ensure;
use crate::error::{Class, Error, Result};

/// Every rank's numbers, unless one has an error instead.
pub async fn agree<const N: usize>(
    call: &mut Call<'_>,
    ours: Result<[usize; N]>,
) -> Result<Vec<[usize; N]>> {
    let verdict = ours.as_ref().err().map_or(0, |error| error.class() as usize + 1);
    let words = once(verdict).chain(*ours.as_ref().unwrap_or(&[0; N])).map(|word| word as u64);
    let all = call.allgather_words(&words.collect::<SmallVec<[_; 8]>>()).await;
    call.outcome_so_far().and(ours)?;
    let numbers = |(rank, words): (usize, &[u64])| match words[0] as usize {
        0 => Ok(std::array::from_fn(|index| words[index + 1] as usize)),
        verdict => {
            Err(Error::new(Class::ALL[verdict - 1], format_args!("rank {rank} met this error")))
        }
    };
    all.chunks(N + 1).enumerate().map(numbers).collect()
}

/// An argument that must be the same on every rank.
pub async fn same(call: &mut Call<'_>, name: &str, ours: Result<usize>) -> Result<usize> {
    let all = agree(call, ours.map(|value| [value])).await?;
    let rank = all.iter().position(|value| *value != all[0]).unwrap_or(0);
    ensure!(rank == 0, NotSame, "ranks 0 and {rank} differ in {name}");
    Ok(all[0][0])
}

/// Rank 0 does `work` for all, who get its result.
pub async fn by_first(call: &mut Call<'_>, work: impl FnOnce() -> Result<usize>) -> Result<usize> {
    let ours = if call.rank() == 0 { work() } else { Ok(0) };
    Ok(agree(call, ours.map(|value| [value])).await?[0][0])
}
