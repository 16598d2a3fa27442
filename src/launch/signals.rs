//! Signals, read from a descriptor instead of handled.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr, slice};

use rustix::process::{Pid, Signal};

use super::Failure;
use crate::error::{Doing, Result};

/// These end the job.
const ENDING: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
/// These go to the ranks, which use them to take checkpoints.
const PASSED_ON: [Signal; 2] = [Signal::USR1, Signal::USR2];
pub const FROM_KEYS: [Signal; 3] = [Signal::INT, Signal::QUIT, Signal::TSTP];

pub struct Caught {
    pub signal: Signal,
    /// For `SIGCHLD`, the first child to exit since the last one was read.
    pub sender: Option<Pid>,
    /// A terminal sends its signals to the whole process group, so the ranks have had it too.
    pub from_keyboard: bool,
}

impl Caught {
    pub fn is_ending(&self) -> bool {
        ENDING.contains(&self.signal)
    }

    pub fn relay(&self, to: Pid) {
        let value =
            libc::sigval { sival_ptr: ptr::without_provenance_mut(self.from_keyboard.into()) };
        // SAFETY: the value is a number, which nobody follows as a pointer.
        unsafe { libc::sigqueue(to.as_raw_pid(), self.signal.as_raw(), value) };
    }
}

/// After a fork, each process reads its own signals from it.
pub struct Signals {
    fd: OwnedFd,
    /// What was blocked before, which is what ranks should start with.
    pub original_mask: libc::sigset_t,
}

impl Signals {
    pub fn block() -> Result<Self> {
        // SAFETY: every pointer is to a local of the right type, for which zero is a valid value,
        // and the descriptor is new.
        unsafe {
            let (mut set, mut original_mask) = mem::zeroed();
            for signal in ENDING.iter().chain(&PASSED_ON).chain(&[Signal::CHILD]) {
                libc::sigaddset(&mut set, signal.as_raw());
            }
            let mut hang_up: libc::sigaction = mem::zeroed();
            libc::sigaction(libc::SIGHUP, ptr::null(), &mut hang_up);
            if hang_up.sa_sigaction == libc::SIG_IGN {
                libc::sigdelset(&mut set, libc::SIGHUP); // nohup
            }
            // If our parent left this ignored, the kernel would discard the ranks' statuses.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &set, &mut original_mask);
            match libc::signalfd(-1, &set, libc::SFD_CLOEXEC) {
                -1 => Err(io::Error::last_os_error()).doing("watch for signals"),
                fd => Ok(Self { fd: OwnedFd::from_raw_fd(fd), original_mask }),
            }
        }
    }

    /// Waits for a signal.
    pub fn next(&self) -> Result<Caught> {
        // SAFETY: the record holds only integers, so any bytes are valid.
        let mut info: libc::signalfd_siginfo = unsafe { mem::zeroed() };
        // SAFETY: as above.
        let bytes =
            unsafe { slice::from_raw_parts_mut((&raw mut info).cast(), size_of_val(&info)) };
        rustix::io::retry_on_intr(|| rustix::io::read(&self.fd, &mut *bytes as &mut [u8]))
            .doing("read a signal")?;
        let signal = Signal::from_named_raw(info.ssi_signo as i32).expect("a blocked signal");
        let from_keyboard = match info.ssi_code {
            libc::SI_KERNEL => signal == Signal::INT || signal == Signal::QUIT,
            code => code == libc::SI_QUEUE && info.ssi_ptr == 1,
        };
        Ok(Caught { signal, sender: Pid::from_raw(info.ssi_pid as i32), from_keyboard })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// `action` is `SIG_IGN` or `SIG_DFL`.
pub fn set_action(signals: &[Signal], action: libc::sighandler_t) {
    assert!(action == libc::SIG_IGN || action == libc::SIG_DFL);
    for signal in signals {
        // SAFETY: neither action runs any code.
        unsafe { libc::signal(signal.as_raw(), action) };
    }
}

pub fn interruption(signal: Signal) -> Failure {
    let number = signal.as_raw();
    Failure::new(status(number), format!("ending the job on {}", describe(number)))
}

/// The exit status by which shells report a death from `signal`.
pub fn status(signal: i32) -> u8 {
    128 + signal as u8
}

pub fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` returns a C string for any number, and we have no other thread to
    // overwrite it.
    let name = unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", name.to_string_lossy())
}
