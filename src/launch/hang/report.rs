//! The report on a job that hangs, with like ranks grouped.

use std::collections::BTreeMap;
use std::fmt::Write;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::launch::rank::Rank;
use crate::pmi::hang::{Account, Line};

const MOST_GROUPS: usize = 64;
const MOST_RUNS: usize = 16;

/// What like ranks have in common: their world, their state, and their lines without the peers.
type Likeness<'a> = (usize, String, Vec<(&'a str, bool, &'a str)>);

pub fn write(ranks: &[Rank], accounts: &BTreeMap<usize, Account>) -> String {
    let mut groups = IndexMap::<Likeness, Vec<(usize, &[Line])>, FxBuildHasher>::default();
    for rank in ranks {
        let account = accounts.get(&rank.place.index);
        let lines = account.map_or(&[][..], |account| &account.lines);
        let state = account.map_or_else(|| state(rank).into(), |it| format!("in {}", it.call));
        let words = lines.iter().map(|it| (&*it.before, it.peer.is_some(), &*it.after)).collect();
        groups.entry((rank.place.world, state, words)).or_default().push((rank.place.rank, lines));
    }
    // The odd ones out are the likeliest to be at fault, so they are never cut off.
    groups.sort_by(|_, these, _, those| these.len().cmp(&those.len()));
    let mut text = String::new();
    for ((world, state, words), members) in groups.iter().take(MOST_GROUPS) {
        let who = name(&members.iter().map(|&(rank, _)| rank).collect::<Vec<_>>());
        let world = if *world > 0 { format!(" of spawned world {world}") } else { String::new() };
        let _ = write!(text, "\n  {who}{world}: {state}");
        for (at, (before, _, after)) in words.iter().enumerate() {
            let lines: Vec<_> = members.iter().map(|(_, lines)| &lines[at]).collect();
            let _ = write!(text, "\n    {before}{}{after}", peers(&lines));
        }
    }
    let rest: usize = groups.values().skip(MOST_GROUPS).map(Vec::len).sum();
    text.extend((rest > 0).then(|| format!("\n  and {rest} more ranks")));
    text
}

fn state(rank: &Rank) -> &'static str {
    match rank {
        Rank { exited: true, inits: 1.., .. } => "finalized and exited",
        Rank { exited: true, .. } => "exited",
        Rank { in_barrier: true, .. } => "in MPI_Init, until every rank calls it",
        Rank { in_mpi: true, .. } => "not waiting in MPI: computing, polling or stopped",
        Rank { inits: 0, .. } => "before MPI_Init",
        _ => "after MPI_Finalize",
    }
}

/// The peers that like lines name, after a space.
fn peers(lines: &[&Line]) -> String {
    let mut peers: Vec<_> = lines.iter().filter_map(|line| line.peer).collect();
    let Some(&first) = peers.first() else { return String::new() };
    if peers.iter().all(|&peer| peer == first) {
        peers.truncate(1);
    }
    let ranks: Vec<_> = peers.iter().map(|peer| peer.rank).collect();
    let in_world = match peers.iter().map(|peer| peer.in_world).collect::<Option<Vec<_>>>() {
        Some(in_world) if in_world == ranks => String::new(),
        Some(in_world) => format!(" (world {})", name(&in_world)),
        None => " (of another world)".into(),
    };
    format!(" {}{in_world}{}", name(&ranks), if ranks.len() > 1 { " respectively" } else { "" })
}

/// Such as `ranks 1-3, 0`.
fn name(ranks: &[usize]) -> String {
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut runs: Vec<_> = ranks.chunk_by(|&a, &b| a + 1 == b).map(run).collect();
    if runs.len() > MOST_RUNS {
        runs.splice(MOST_RUNS.., [format!("... ({} in all)", ranks.len())]);
    }
    format!("rank{} {}", if ranks.len() > 1 { "s" } else { "" }, runs.join(", "))
}
