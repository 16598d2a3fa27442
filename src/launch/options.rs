//! `mpiexec`'s command line.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{env, vec};

use super::binding::Binding;
use super::hosts::{self, Host, Turn};
use super::program::{Inherit, Program};
use super::remote::{AGENT_FLAG, Shell};
use super::slurm;
use crate::error::Result;
use crate::os::cpus::Resource;
use crate::pmi::stand_in;
use crate::{ensure, error, fail};

/// More than any one machine has a use for: a larger count is a slip of the finger.
pub const MAX_RANKS_ON_A_HOST: usize = 4096;
pub const MAX_RANKS: usize = 1 << 20;

pub enum Request {
    Run(Options),
    Agent,
    Help,
    Version,
}

#[derive(Default)]
pub struct Options {
    /// None if we are a [`stand_in`].
    pub programs: Vec<Program>,
    pub turns: Vec<Turn>,
    pub shell: Shell,
    pub binding: Binding,
    pub prepend_rank: bool,
    pub universe_size: Option<usize>,
    pub timeout: Option<Duration>,
}

/// The job-wide flags that count only once all have been read.
#[derive(Default)]
struct Defaults {
    inherit: Option<Inherit>,
    variables: Vec<(OsString, OsString)>,
    turns: Vec<Turn>,
    has_hostfile: bool,
    launcher: Option<String>,
    launcher_program: Option<OsString>,
    ranks_per_host: Option<usize>,
    /// Ranks go to the hosts one at a time.
    by_node: bool,
    keeps_own_mpi: bool,
}

pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Request> {
    let mut words = arguments.collect::<Vec<_>>().into_iter().peekable();
    let (mut options, mut defaults) = (Options::default(), Defaults::default());
    if words.next_if(|word| word == AGENT_FLAG).is_some() {
        return Ok(Request::Agent);
    }
    if words.next_if(|word| word == stand_in::FLAG).is_some() {
        return Ok(Request::Run(Options { timeout: timeout()?, ..options }));
    }
    loop {
        let mut program = Program::default();
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")) {
            let mut flag = Flag::new(&word, &mut words);
            match flag.name() {
                "" => break,
                "h" | "help" => return Ok(Request::Help),
                "V" | "version" => return Ok(Request::Version),
                _ => flag.apply(&mut program, &mut defaults, &mut options)?,
            }
        }
        program.command.extend(std::iter::from_fn(|| words.next_if(|word| word != ":")));
        ensure!(!program.command.is_empty(), Arg, "there is no program to run");
        options.programs.push(program);
        if words.next().is_none() {
            break;
        }
    }
    defaults.apply(&mut options)?;
    options.timeout = options.timeout.or(timeout()?);
    Ok(Request::Run(options))
}

impl Defaults {
    fn apply(self, options: &mut Options) -> Result {
        (options.turns, options.shell) = (self.turns()?, self.shell()?);
        let slots = options.turns.iter().map(|turn| turn.slots).sum();
        ensure!(slots > 0, Arg, "no host has any slots");
        let ranks = if options.programs.len() == 1 { slots } else { 1 };
        for program in &mut options.programs {
            if program.ranks == 0 {
                program.ranks = ranks;
            }
            program.inherit = program.inherit.take().or(self.inherit.clone());
            program.keeps_own_mpi = self.keeps_own_mpi;
            program.variables.splice(..0, self.variables.iter().cloned());
        }
        Ok(())
    }

    fn turns(&self) -> Result<Vec<Turn>> {
        let mut turns = match self.turns.clone() {
            named if !named.is_empty() => named,
            _ if slurm::is_ours() => slurm::allocation()?,
            _ => vec![Turn { host: Host::default(), slots: 1 }],
        };
        turns.retain(|turn| turn.slots > 0);
        if let Some(slots) = self.ranks_per_host {
            // Batch systems write a host once for each of its CPUs.
            let mut seen = HashSet::new();
            turns.retain(|turn| seen.insert(turn.host.clone()) || !self.has_hostfile);
            turns.iter_mut().for_each(|turn| turn.slots = slots);
        }
        Ok(if self.by_node { hosts::one_at_a_time(turns) } else { turns })
    }

    /// Reads Open MPI's `[ppr:N:]UNIT[:PE=N]`. Within a host, ranks are always placed in order.
    fn map_by(&mut self, policy: &str, binding: &mut Binding) -> Result {
        let refusal = || error!(Arg, "cannot map by '{policy}'");
        let count = |text: &str| text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
        let policy = policy.to_ascii_lowercase();
        let mut parts: &[&str] = &policy.split([':', ',']).collect::<Vec<_>>();
        while let [first, rest @ ..] = parts {
            parts = match (*first, rest) {
                ("ppr", [ranks, "node", rest @ ..]) => {
                    self.ranks_per_host = Some(count(ranks).ok_or_else(refusal)?);
                    rest
                }
                ("node", _) => {
                    self.by_node = true;
                    rest
                }
                ("" | "slot" | "oversubscribe" | "hwtcpus", _) => rest,
                (unit, _) if Resource::from_name(unit).is_some() => rest,
                (cores, _) => {
                    let cores = cores.strip_prefix("pe=").and_then(count).ok_or_else(refusal)?;
                    *binding = Binding::Each(Resource::Core, cores);
                    rest
                }
            };
        }
        Ok(())
    }

    fn shell(&self) -> Result<Shell> {
        let program = |name: &str| self.launcher_program.clone().unwrap_or(name.into());
        let in_slurm = self.launcher_program.is_none() && slurm::is_ours();
        Ok(match self.launcher.as_deref().unwrap_or(if in_slurm { "slurm" } else { "ssh" }) {
            name @ ("ssh" | "rsh") => Shell::Ssh(program(name)),
            "slurm" => Shell::Srun(program("srun")),
            "fork" => Shell::Fork,
            name => fail!(Arg, "-launcher needs ssh, rsh, slurm or fork, not '{name}'"),
        })
    }
}

/// One flag, which takes its values from after its `=` and then from the words that follow.
struct Flag<'a> {
    spelling: String,
    attached: Option<OsString>,
    words: &'a mut Peekable<vec::IntoIter<OsString>>,
}

impl<'a> Flag<'a> {
    fn new(word: &OsStr, words: &'a mut Peekable<vec::IntoIter<OsString>>) -> Self {
        let (spelling, attached) = split_assignment(word);
        Self { spelling: spelling.to_string_lossy().into(), attached, words }
    }

    fn name(&self) -> &str {
        self.spelling.strip_prefix("--").unwrap_or(&self.spelling[1..])
    }

    fn apply(&mut self, program: &mut Program, all: &mut Defaults, job: &mut Options) -> Result {
        match self.name() {
            "n" | "np" | "c" => program.ranks = self.count()?,
            "wdir" | "wd" => program.directory = Some(self.value()?),
            "env" => program.variables.push(self.assignment()?),
            "envall" => program.inherit = Some(Inherit::All),
            "envnone" => program.inherit = Some(Inherit::Only(Vec::new())),
            "envlist" => program.inherit = Some(Inherit::Only(self.list()?)),
            "genv" => all.variables.push(self.assignment()?),
            "genvall" => all.inherit = Some(Inherit::All),
            "genvnone" => all.inherit = Some(Inherit::Only(Vec::new())),
            "genvlist" => all.inherit = Some(Inherit::Only(self.list()?)),
            "x" => {
                let (name, value) = self.variable()?;
                let value = value.or_else(|| env::var_os(&name));
                all.variables.extend(value.map(|value| (name, value)));
            }
            "host" | "hosts" | "H" => {
                for host in self.list()? {
                    all.turns.push(Turn::parse(host.trim())?);
                }
            }
            "f" | "hostfile" | "machinefile" => {
                all.has_hostfile = true;
                all.turns.extend(hosts::read_file(self.value()?.as_ref())?);
            }
            "launcher" => all.launcher = Some(self.text()?),
            "launcher-exec" => all.launcher_program = Some(self.value()?),
            "memory-alloc-kinds" => {
                all.variables.push((crate::settings::MEMORY_KINDS.into(), self.value()?));
            }
            "map-by" => all.map_by(&self.text()?, &mut job.binding)?,
            "pernode" => all.ranks_per_host = Some(1),
            "ppn" | "N" | "npernode" => all.ranks_per_host = Some(self.count()?),
            "usize" => job.universe_size = Some(self.count()?),
            "bind-to" => job.binding = self.text()?.parse()?,
            "l" | "prepend-rank" | "tag-output" => job.prepend_rank = true,
            "no-substitute" => all.keeps_own_mpi = true,
            "timeout" => job.timeout = duration(&self.text()?, &self.spelling)?,
            "mca" | "gmca" | "prtemca" | "pmixmca" => _ = (self.value()?, self.value()?),
            "oversubscribe" | "allow-run-as-root" | "use-hwthread-cpus" | "q" | "quiet" => {}
            _ => fail!(Arg, "there is no flag {}", self.spelling),
        }
        ensure!(self.attached.is_none(), Arg, "{} takes no value", self.spelling);
        Ok(())
    }

    fn value(&mut self) -> Result<OsString> {
        let value = self.attached.take().or_else(|| self.words.next());
        value.ok_or_else(|| error!(Arg, "{} needs a value", self.spelling))
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.value()?.to_string_lossy().into())
    }

    fn list(&mut self) -> Result<Vec<String>> {
        Ok(self.text()?.split(',').map(String::from).collect())
    }

    fn count(&mut self) -> Result<usize> {
        let text = self.text()?;
        text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count)).ok_or_else(|| {
            error!(Arg, "{} needs a count from 1 to {MAX_RANKS}, not '{text}'", self.spelling)
        })
    }

    /// Reads `NAME` or `NAME=VALUE`.
    fn variable(&mut self) -> Result<(OsString, Option<OsString>)> {
        let (name, value) = split_assignment(&self.value()?);
        ensure!(!name.is_empty(), Arg, "{} needs a variable's name", self.spelling);
        Ok((name, value))
    }

    /// Reads `NAME VALUE` or `NAME=VALUE`.
    fn assignment(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = self.variable()?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }
}

fn split_assignment(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default().into(), parts.next().map(Into::into))
}

fn timeout() -> Result<Option<Duration>> {
    const NAME: &str = "MPIEXEC_TIMEOUT";
    duration(&env::var_os(NAME).unwrap_or_default().to_string_lossy(), NAME)
}

/// As with MPICH, a time-out of zero or less means none.
fn duration(text: &str, name: &str) -> Result<Option<Duration>> {
    match text.trim() {
        "" => Ok(None),
        text => match text.parse::<f64>() {
            Ok(seconds) if seconds <= 0.0 => Ok(None),
            Ok(seconds) if seconds < 1e15 => Ok(Some(Duration::from_secs_f64(seconds))),
            _ => fail!(Arg, "{name} is '{text}', which is not a number of seconds"),
        },
    }
}
