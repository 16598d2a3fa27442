//! The hosts that Slurm has given to the job that we run in.

use std::{env, iter};

use super::hosts::{Host, Turn};
use super::options::MAX_RANKS;
use crate::error;
use crate::error::Result;

/// An `mpiexec` that a rank has started does not take the whole allocation again.
pub fn is_ours() -> bool {
    env::var_os("SLURM_JOB_NODELIST").is_some() && env::var_os("PMI_FD").is_none()
}

pub fn allocation() -> Result<Vec<Turn>> {
    let [nodes, tasks] =
        ["SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"].map(|it| env::var(it).unwrap_or_default());
    let names = names(&nodes);
    let names = names.ok_or_else(|| error!(Arg, "cannot read SLURM_JOB_NODELIST, '{nodes}'"))?;
    let counts = counts(&tasks);
    let counts =
        counts.ok_or_else(|| error!(Arg, "cannot read SLURM_TASKS_PER_NODE, '{tasks}'"))?;
    let turn = |(name, slots): (&String, _)| Ok(Turn { host: Host::new(name)?, slots });
    names.iter().zip(counts.into_iter().chain(iter::repeat(1))).map(turn).collect()
}

/// Expands a list such as `gpu7,rack[1-2]n[08-10,15]`.
fn names(mut list: &str) -> Option<Vec<String>> {
    let (mut names, mut stems) = (Vec::new(), vec![String::new()]);
    loop {
        let (text, rest) = list.split_at(list.find([',', '[']).unwrap_or(list.len()));
        stems.iter_mut().for_each(|stem| *stem += text);
        if let Some(rest) = rest.strip_prefix('[') {
            let ranges;
            (ranges, list) = rest.split_once(']')?;
            let numbers = numbers(ranges).filter(|it| it.len() * stems.len() <= MAX_RANKS)?;
            let longer =
                stems.iter().flat_map(|stem| numbers.iter().map(move |it| format!("{stem}{it}")));
            stems = longer.collect();
        } else {
            names.append(&mut stems);
            let Some(rest) = rest.strip_prefix(',') else { return Some(names) };
            (list, stems) = (rest, vec![String::new()]);
        }
    }
}

fn numbers(ranges: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, range) = (first.len(), first.parse::<u64>().ok()?..=last.parse().ok()?);
        numbers.extend(range.take(MAX_RANKS + 1).map(|number| format!("{number:0width$}")));
    }
    Some(numbers).filter(|numbers| !numbers.is_empty())
}

/// Expands a list such as `4(x2),1`.
fn counts(list: &str) -> Option<Vec<usize>> {
    let mut counts = Vec::new();
    for item in list.split_terminator(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        let number = |text: &str| text.parse().ok().filter(|&number| number <= MAX_RANKS);
        counts.extend(iter::repeat_n(number(count)?, number(times)?));
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_expand_as_slurm_folds_them() {
        let expanded = names("gpu7,r[1-2]n[09-10,5]x,n[9-10]").unwrap().join(" ");
        assert_eq!(expanded, "gpu7 r1n09x r1n10x r1n5x r2n09x r2n10x r2n5x n9 n10");
        assert_eq!(counts("4(x2),1").unwrap(), [4, 4, 1]);
        for bad in ["n[1-", "n[]", "n[3-1]", "n[a]", "n[0-999][0-9999]"] {
            assert_eq!(names(bad), None, "{bad}");
        }
        assert_eq!(counts("4(x)"), None);
    }
}
