//! A rank's link to its launcher, whichever protocol that speaks.

use std::io::{stderr, stdout};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};
use rustix::io::ioctl_fionread;

use super::environment::{self, Seat};
use super::pmi1::Pmi1;
use super::pmix::Pmix;
use super::spawn::Spawn;
use super::wire::MAX_NAME;
use crate::error::Result;
use crate::{ensure, error};

/// What every launcher offers. [`Client`]'s methods of the same names say what each does.
pub(super) trait Service {
    fn appnum(&self) -> Result<Option<usize>>;
    fn universe_size(&self) -> Result<Option<usize>>;
    fn put(&self, key: &str, value: &str) -> Result;
    fn barrier(&self) -> Result;
    fn get(&self, owner: usize, key: &str) -> Result<String>;
    /// This and the next say whether the launcher agreed.
    fn publish(&self, service: &[u8], port: &[u8]) -> Result<bool>;
    fn unpublish(&self, service: &[u8]) -> Result<bool>;
    fn look_up(&self, service: &[u8]) -> Result<Option<Vec<u8>>>;
    fn finalize(&self) -> Result;
    fn abort(&self, status: u8);
}

enum Protocol {
    Pmi1(Pmi1),
    Pmix(Box<Pmix>),
}

/// Each method that can fail may cost a round trip to the launcher.
pub struct Client {
    protocol: Protocol,
    rank: usize,
    size: usize,
}

impl Client {
    /// Joins the job that started this process. `None` means that the process is on its own, as
    /// are the children of a rank. Only the first call in a process can join.
    pub fn join() -> Result<Option<Self>> {
        let client = match environment::take_seat()? {
            None => return Ok(None),
            Some(Seat::Pmi1 { socket, rank, size }) => Self::greet(socket, rank, size)?,
            Some(Seat::Pmix(pmix)) => {
                Self { rank: pmix.rank(), size: pmix.size()?, protocol: Protocol::Pmix(pmix) }
            }
        };
        unbuffer_stdout();
        Ok(Some(client))
    }

    pub(super) fn greet(socket: OwnedFd, rank: usize, size: usize) -> Result<Self> {
        Ok(Self { protocol: Protocol::Pmi1(Pmi1::greet(socket)?), rank, size })
    }

    fn service(&self) -> &dyn Service {
        match &self.protocol {
            Protocol::Pmi1(pmi1) => pmi1,
            Protocol::Pmix(pmix) => &**pmix,
        }
    }

    /// The way to our extensions, if the launcher is ours.
    pub fn ours(&self) -> Option<&Pmi1> {
        match &self.protocol {
            Protocol::Pmi1(pmi1) if pmi1.is_ours() => Some(pmi1),
            _ => None,
        }
    }

    pub fn is_ours(&self) -> bool {
        self.ours().is_some()
    }

    /// Whether a launcher of ours has ended.
    pub fn is_gone(&self) -> bool {
        self.ours().is_some_and(Pmi1::is_gone)
    }

    /// Where the processes that spawned us wait, if any did.
    pub fn parent_port(&self) -> Option<&str> {
        self.ours()?.parent_port.as_deref()
    }

    /// Starts a new world, whose [`Self::parent_port`] is `port`.
    pub fn spawn(&self, programs: &[Spawn], port: &str) -> Result {
        self.ours().ok_or_else(|| error!(Spawn, "the launcher is not ours"))?.spawn(programs, port)
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Which of the command line's programs this rank runs, if the launcher says.
    pub fn appnum(&self) -> Result<Option<usize>> {
        self.service().appnum()
    }

    /// How many processes can usefully run in all, if the launcher says.
    pub fn universe_size(&self) -> Result<Option<usize>> {
        Ok(self.service().universe_size()?.filter(|&size| size > 0))
    }

    /// Publishes text that every rank can `get` after the next barrier. One rank puts each key, once.
    pub fn put(&self, key: &str, value: &str) -> Result {
        self.service().put(key, value)
    }

    pub fn barrier(&self) -> Result {
        self.service().barrier()
    }

    /// A key that the rank `owner` has not put is an error.
    pub fn get(&self, owner: usize, key: &str) -> Result<String> {
        self.service().get(owner, key)
    }

    pub fn publish(&self, service: &[u8], port: &[u8]) -> Result {
        let is_new = self.service().publish(checked(service)?, port)?;
        ensure!(is_new, Service, "'{}' is published already", service.escape_ascii());
        Ok(())
    }

    pub fn unpublish(&self, service: &[u8]) -> Result {
        let was_there = self.service().unpublish(checked(service)?)?;
        ensure!(was_there, Service, "'{}' is not published", service.escape_ascii());
        Ok(())
    }

    pub fn look_up(&self, service: &[u8]) -> Result<Vec<u8>> {
        let unknown =
            || error!(Name, "nobody in this job has published '{}'", service.escape_ascii());
        self.service().look_up(checked(service)?)?.ok_or_else(unknown)
    }

    /// Tells the launcher that this rank's exit will be no failure.
    pub fn finalize(&self) -> Result {
        self.service().finalize()
    }

    /// Shows `message`, which names the rank, and has the launcher end the job. The caller flushes
    /// its output first and exits next, with [`abort_status`](super::abort_status).
    pub fn abort(&self, code: i32, message: &str) {
        let status = super::abort_status(code);
        // Our launcher prints only the first rank's message, however many fail alike.
        if self.ours().is_none_or(|ours| ours.abort_with(status, message).is_err()) {
            crate::notice!("{message}");
            wait_until_output_is_read();
            self.service().abort(status);
        }
    }
}

fn checked(service: &[u8]) -> Result<&[u8]> {
    let (len, most) = (service.len(), MAX_NAME - 1);
    ensure!(
        (1..=most).contains(&len),
        Service,
        "service_name has {len} characters, not 1 to {most}"
    );
    Ok(service)
}

/// C holds back what it writes to a pipe, and a launcher's pipe stands for the user's terminal.
/// MPICH's programs count on their prompts showing, and on their last words surviving a crash.
fn unbuffer_stdout() {
    unsafe extern "C" {
        #[link_name = "stdout"]
        static C_STDOUT: *mut libc::FILE;
    }
    if fstat(stdout()).is_ok_and(|status| FileType::from_raw_mode(status.st_mode).is_fifo()) {
        // SAFETY: the stream is C's own, which takes its lock and flushes before it changes mode.
        unsafe { libc::setvbuf(C_STDOUT, std::ptr::null_mut(), libc::_IONBF, 0) };
    }
}

/// MPICH's launcher drops whatever is still in a rank's pipes when it hears of an abort.
fn wait_until_output_is_read() {
    let deadline = Instant::now() + Duration::from_millis(200);
    let unread = || ioctl_fionread(stdout()).unwrap_or(0) + ioctl_fionread(stderr()).unwrap_or(0);
    while unread() > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
