//! The hosts of a job, from a list or a file, and how ranks are dealt to them.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::{env, fmt, fs};

use serde::{Deserialize, Serialize};

use super::options::MAX_RANKS;
use crate::error::{Doing, Result};
use crate::pmi::wire::MAX_VALUE;
use crate::{ensure, error, fail};

/// The default is the machine on which the user started `mpiexec`, under any of its names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Host(String);

impl Host {
    pub fn new(name: &str) -> Result<Self> {
        let fits = |letter: char| letter.is_ascii_alphanumeric() || "._-@:%".contains(letter);
        let starts_well = name.starts_with(|letter| fits(letter) && letter != '-');
        ensure!(starts_well && name.chars().all(fits), Arg, "{name:.80?} is not a host's name");
        Ok(if is_this_machine(name) { Self::default() } else { Self(name.into()) })
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_remote(&self) -> bool {
        !self.0.is_empty()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_remote() { write!(f, "host {}", self.0) } else { write!(f, "this host") }
    }
}

/// Decides without a name lookup, which hangs or fails in many containers.
fn is_this_machine(host: &str) -> bool {
    let system = rustix::system::uname();
    let own = system.nodename().to_string_lossy();
    let in_slurm = env::var("SLURMD_NODENAME").unwrap_or_default();
    let is_short_for = |short: &str, long: &str| {
        long.split('.').next().is_some_and(|label| label.eq_ignore_ascii_case(short))
    };
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => {
            ["localhost", &own, &in_slurm].iter().any(|name| name.eq_ignore_ascii_case(host))
                || is_short_for(host, &own)
                || is_short_for(&own, host)
        }
    }
}

/// A host, and how many ranks it takes in its turn. A host may have several turns.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub host: Host,
    pub slots: usize,
}

/// The same slots, in turns of one.
pub fn one_at_a_time(mut turns: Vec<Turn>) -> Vec<Turn> {
    let mut singles = Vec::new();
    while !turns.is_empty() && singles.len() < MAX_RANKS {
        turns.retain_mut(|turn| {
            singles.push(Turn { host: turn.host.clone(), slots: 1 });
            turn.slots -= 1;
            turn.slots > 0
        });
    }
    singles
}

impl Turn {
    /// Reads `HOST`, `HOST:4`, `HOST 4` or `HOST slots=4`.
    pub fn parse(entry: &str) -> Result<Self> {
        let entry = entry.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let (first, rest) = entry.split_once(char::is_whitespace).unwrap_or((&entry, ""));
        let (name, attached) = match first.strip_prefix('[').and_then(|it| it.split_once(']')) {
            Some(bracketed) => bracketed,
            None if first.parse::<IpAddr>().is_ok() => (first, ""),
            None => first.split_once(':').unwrap_or((first, "")),
        };
        let host = Host::new(name)?;
        let (mut slots, mut most) = (None, None);
        let separates = |letter: char| letter.is_whitespace() || letter == ':';
        for word in attached.split(separates).chain(rest.split(separates)) {
            let (key, value) = word.split_once('=').unwrap_or(("slots", word));
            let field = match &*key.to_ascii_lowercase() {
                _ if word.is_empty() => continue,
                "slots" | "cpu" | "count" => &mut slots,
                "max_slots" | "max-slots" => &mut most,
                _ => fail!(Arg, "{key:.80?} is not known: write HOST, HOST:N or HOST slots=N"),
            };
            let count = value.parse().ok().filter(|&count| count <= MAX_RANKS);
            let count =
                count.ok_or_else(|| error!(Arg, "{value:.80?} is not a number of slots"))?;
            ensure!(field.replace(count).is_none(), Arg, "{name} is given its slots twice");
        }
        Ok(Self { host, slots: slots.or(most).unwrap_or(1) })
    }
}

pub fn read_file(path: &Path) -> Result<Vec<Turn>> {
    let name = path.display();
    let bytes = fs::read(path).doing(&format!("read the hostfile '{name}'"))?;
    ensure!(!bytes.contains(&0), Arg, "the hostfile '{name}' is not text in UTF-8 or ASCII");
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "").replace("\r\n", "\n");
    let mut turns = Vec::new();
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        let entries = line.split('#').take(1).flat_map(|line| line.split(',')).map(str::trim);
        for entry in entries.filter(|entry| !entry.is_empty()) {
            let turn = Turn::parse(entry);
            turns.push(turn.map_err(|error| error!(Arg, "{name}, line {number}: {error}"))?);
        }
    }
    ensure!(!turns.is_empty(), Arg, "the hostfile '{name}' names no host");
    Ok(turns)
}

/// The host of each rank. The turns go round as often as it takes.
pub fn deal(turns: &[Turn]) -> impl Iterator<Item = &Host> {
    turns.iter().flat_map(|turn| std::iter::repeat_n(&turn.host, turn.slots)).cycle()
}

/// `PMI_process_mapping`, from which other libraries learn which ranks share a host: blocks of
/// first host, number of hosts and ranks on each. They do without one that is too long.
pub fn mapping(turns: &[Turn], ranks: usize) -> Option<String> {
    let round = ranks.min(turns.iter().map(|turn| turn.slots).sum());
    let is_one_host = turns.iter().all(|turn| turn.host == turns[0].host);
    let hosts: Vec<_> = deal(turns).take(if is_one_host { ranks } else { round }).collect();
    let (mut numbers, mut blocks) = (HashMap::new(), Vec::<[usize; 3]>::new());
    for run in hosts.chunk_by(PartialEq::eq) {
        let next = numbers.len();
        let number = *numbers.entry(run[0]).or_insert(next);
        match blocks.last_mut() {
            Some([first, count, each]) if *first + *count == number && *each == run.len() => {
                *count += 1;
            }
            _ => blocks.push([number, 1, run.len()]),
        }
    }
    let blocks: String = blocks.iter().map(|[a, b, c]| format!(",({a},{b},{c})")).collect();
    Some(format!("(vector{blocks})")).filter(|mapping| mapping.len() < MAX_VALUE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mapping_folds_like_hosts_into_blocks() {
        for (hosts, ranks, expected) in [
            ("a", 5, "(vector,(0,1,5))"),
            ("a:2,b:2,c:2", 100, "(vector,(0,3,2))"),
            ("a,a,b:2,c:3,a", 8, "(vector,(0,2,2),(2,1,3),(0,1,1))"),
            ("a:4,b:4", 5, "(vector,(0,1,4),(1,1,1))"),
        ] {
            let turns: Vec<_> = hosts.split(',').map(|it| Turn::parse(it).unwrap()).collect();
            assert_eq!(mapping(&turns, ranks).unwrap(), expected);
        }
    }
}
