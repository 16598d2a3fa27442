//! The process that the user started. It only waits, so that a `SIGKILL` which is aimed at it
//! leaves the job's own process alive to end the ranks.

use std::io::{self, IsTerminal};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::signals::{self, Signals};
use super::{Failure, descendants};
use crate::error::Doing;

/// The guard, as the job's process sees it.
pub struct Guard {
    pid: Pid,
    /// Gives `SIGCHLD` when the guard dies too.
    pub signals: Signals,
}

impl Guard {
    pub fn is_gone(&self) -> bool {
        process::getppid() != Some(self.pid)
    }

    /// Whether stdin is a terminal that another process group has the use of. Having stepped aside,
    /// we cannot ask the terminal.
    pub fn is_in_the_background(&self) -> bool {
        let status = io::stdin().is_terminal().then(|| descendants::status(self.pid)).flatten();
        matches!(status.as_deref(), Some([_, _, group, _, _, owner, ..]) if owner != "-1" && owner != group)
    }

    /// Takes the job's process out of reach of signals to the guard's process group or name. Ranks
    /// that have started stay in that group, where they can read the terminal and obey Ctrl-Z.
    pub fn step_aside(&self) {
        let _ = process::setsid();
        let _ = rustix::thread::set_name(c"cohort-job");
    }
}

/// Runs `job` in a child process. Both processes return, with the same status.
pub fn around(job: impl FnOnce(Guard) -> Result<u8, Failure>) -> Result<u8, Failure> {
    let guard = Guard { pid: process::getpid(), signals: Signals::block()? };
    descendants::adopt_orphans()?;
    // SAFETY: the process has one thread.
    match unsafe { libc::fork() } {
        -1 => Ok(Err(io::Error::last_os_error()).doing("start the job")?),
        0 => {
            descendants::adopt_orphans()?;
            process::set_parent_process_death_signal(Some(Signal::CHILD)).doing("watch mpiexec")?;
            if guard.is_gone() { Ok(1) } else { job(guard) }
        }
        child => watch(Pid::from_raw(child).expect("a child's id"), &guard.signals),
    }
}

fn watch(job: Pid, signals: &Signals) -> Result<u8, Failure> {
    let mut interrupted = false;
    let status = loop {
        let caught = signals.next()?;
        if caught.signal != Signal::CHILD {
            interrupted |= caught.signal == Signal::INT;
            caught.relay(job);
        } else if let Ok(Some((_, status))) = process::waitpid(Some(job), WaitOptions::NOHANG) {
            break status;
        }
    };
    if let Some(signal) = status.terminating_signal() {
        descendants::kill(&[]);
        let message = format!("the job's process was killed by {}", signals::describe(signal));
        return Err(Failure::new(signals::status(signal), message));
    }
    if interrupted {
        // A shell stops its script only if the command dies of the interrupt.
        // SAFETY: the mask is a valid set.
        unsafe {
            libc::raise(libc::SIGINT);
            libc::sigprocmask(libc::SIG_SETMASK, &signals.original_mask, std::ptr::null_mut());
        }
    }
    Ok(status.exit_status().unwrap_or(1) as u8)
}
