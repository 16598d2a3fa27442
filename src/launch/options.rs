//! `mpiexec`'s command line.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{env, vec};

use super::binding::Binding;
use super::program::{Inherit, Program};
use crate::error::Result;
use crate::pmi::stand_in;
use crate::{ensure, error, fail};

/// More than any one machine has a use for: a larger count is a slip of the finger.
pub const MAX_RANKS: usize = 4096;

pub enum Request {
    Run(Options),
    Help,
    Version,
}

#[derive(Default)]
pub struct Options {
    /// None if we are a [`stand_in`].
    pub programs: Vec<Program>,
    pub binding: Binding,
    pub prepend_rank: bool,
    pub universe_size: Option<usize>,
    pub timeout: Option<Duration>,
}

/// The job-wide flags that end up in each [`Program`].
#[derive(Default)]
struct Defaults {
    inherit: Option<Inherit>,
    variables: Vec<(OsString, OsString)>,
    /// The slots that each named host was given.
    hosts: Vec<Option<usize>>,
    ranks_per_host: Option<usize>,
    keeps_own_mpi: bool,
}

pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Request> {
    let mut words = arguments.collect::<Vec<_>>().into_iter().peekable();
    let (mut options, mut defaults) = (Options::default(), Defaults::default());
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
    defaults.apply(&mut options.programs)?;
    options.timeout = timeout()?;
    Ok(Request::Run(options))
}

impl Defaults {
    fn apply(self, programs: &mut [Program]) -> Result {
        let slots = |host: &Option<usize>| self.ranks_per_host.or(*host).unwrap_or(1);
        let ranks = match programs.len() {
            1 => self.hosts.iter().map(slots).sum::<usize>().max(slots(&None)),
            _ => 1,
        };
        for program in programs.iter_mut() {
            if program.ranks == 0 {
                program.ranks = ranks;
            }
            program.inherit = program.inherit.take().or(self.inherit.clone());
            program.keeps_own_mpi = self.keeps_own_mpi;
            program.variables.splice(..0, self.variables.iter().cloned());
        }
        let total: usize = programs.iter().map(|program| program.ranks).sum();
        ensure!(total <= MAX_RANKS, Arg, "{total} ranks are more than the limit of {MAX_RANKS}");
        Ok(())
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
            "n" | "np" => program.ranks = self.count()?,
            "wdir" | "wd" => program.directory = Some(self.value()?.into()),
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
                    all.hosts.push(self.local_slots(&host)?);
                }
            }
            "memory-alloc-kinds" => {
                all.variables.push((crate::settings::MEMORY_KINDS.into(), self.value()?));
            }
            "ppn" => all.ranks_per_host = Some(self.count()?),
            "usize" => job.universe_size = Some(self.count()?),
            "bind-to" => job.binding = self.text()?.parse()?,
            "l" | "prepend-rank" => job.prepend_rank = true,
            "no-substitute" => all.keeps_own_mpi = true,
            "oversubscribe" | "allow-run-as-root" => {}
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
        self.parse_count(&text)
    }

    fn parse_count(&self, text: &str) -> Result<usize> {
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

    /// Reads `HOST` or `HOST:SLOTS`, where the host must be this machine.
    fn local_slots(&self, entry: &str) -> Result<Option<usize>> {
        let (host, slots) = match entry.rsplit_once(':') {
            Some((host, slots)) if entry.parse::<IpAddr>().is_err() => (host, Some(slots)),
            _ => (entry, None),
        };
        ensure!(is_this_machine(host), Arg, "cannot start ranks on '{host}', only on this machine");
        slots.map(|slots| self.parse_count(slots)).transpose()
    }
}

fn split_assignment(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default().into(), parts.next().map(Into::into))
}

/// Decides without a name lookup, which hangs or fails in many containers.
pub fn is_this_machine(host: &str) -> bool {
    let system = rustix::system::uname();
    let own = system.nodename().to_string_lossy();
    let is_short_for = |short: &str, long: &str| {
        long.split('.').next().is_some_and(|label| label.eq_ignore_ascii_case(short))
    };
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => {
            ["localhost", &own].iter().any(|name| name.eq_ignore_ascii_case(host))
                || is_short_for(host, &own)
                || is_short_for(&own, host)
        }
    }
}

/// As with MPICH, a time-out of zero or less means none.
fn timeout() -> Result<Option<Duration>> {
    let text = env::var_os("MPIEXEC_TIMEOUT").unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(None),
        text => match text.parse::<f64>() {
            Ok(seconds) if seconds <= 0.0 => Ok(None),
            Ok(seconds) if seconds < 1e15 => Ok(Some(Duration::from_secs_f64(seconds))),
            _ => fail!(Arg, "MPIEXEC_TIMEOUT is '{text}', which is not a number of seconds"),
        },
    }
}
