//! Starting an agent on a host.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::hosts::Host;
use super::process::Original;
use super::signals;
use crate::error::{Doing, Result};

/// Has `mpiexec` take its orders from stdin.
pub const AGENT_FLAG: &str = "-agent";

/// Variables that describe a host or a login, and so do not travel. Some are prefixes.
const OF_THE_HOST: [&str; 6] =
    ["HOST=", "HOSTNAME=", "DISPLAY=", "XAUTHORITY=", "KRB5CCNAME=", "SSH_"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Shell {
    /// A program that takes a host and a command for that host's shell.
    Ssh(OsString),
    /// A step in the Slurm job that we are part of.
    Srun(OsString),
    /// On this machine, whatever the host is called.
    #[default]
    Fork,
}

impl Shell {
    /// Those of our variables that would not reach an agent by themselves.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let travels = |(name, _): &(OsString, OsString)| {
            let name = format!("{}=", name.display());
            matches!(self, Self::Ssh(_)) && !OF_THE_HOST.iter().any(|own| name.starts_with(own))
        };
        env::vars_os().filter(travels).collect()
    }

    /// Gives the process, and the other end of its stdin and stdout. Only our own path is on the
    /// command line, so nothing that the user wrote meets a shell.
    pub fn start_agent(&self, host: &Host, original: Original) -> Result<(Pid, OwnedFd)> {
        let mut command = self.command(host, env::current_exe().doing("find mpiexec")?.as_ref());
        let action = format!("run '{}'", command.get_program().display());
        let mut start = move || {
            let (near, far) = UnixStream::pair()?;
            command.stdin(OwnedFd::from(far.try_clone()?)).stdout(OwnedFd::from(far));
            let prepare = move || {
                // The job decides what these keys mean, and needs its links for that.
                signals::set_action(&signals::FROM_KEYS, libc::SIG_IGN);
                original.restore()
            };
            // SAFETY: `prepare` only makes system calls.
            let child = unsafe { command.arg(AGENT_FLAG).pre_exec(prepare) }.spawn()?;
            io::Result::Ok((Pid::from_child(&child), near.into()))
        };
        start().doing(&action)
    }

    fn command(&self, host: &Host, mpiexec: &OsStr) -> Command {
        let (Self::Ssh(program) | Self::Srun(program)) = self else { return Command::new(mpiexec) };
        let mut command = Command::new(program);
        if let Self::Ssh(_) = self {
            command.arg(host.name()).arg(quoted(mpiexec));
        } else {
            command.args(["--nodes=1", "--ntasks=1", "--nodelist", host.name(), "--mpi=none"]);
            command.args(["--overlap", "--whole", "--cpu-bind=none", "--export=ALL", "--quiet"]);
            command.arg(mpiexec).env_remove("SLURM_LABELIO").env_remove("SLURM_UNBUFFEREDIO");
        }
        command
    }
}

/// Plain words stay bare, for the sake of programs that run the command with no shell.
fn quoted(word: &OsStr) -> OsString {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte);
    if word.as_bytes().iter().all(is_plain) {
        return word.into();
    }
    let pieces: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
    OsString::from_vec([b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat())
}
