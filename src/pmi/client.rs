//! A rank's side of PMI-1.

use std::io::{stderr, stdout};
use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::ioctl_fionread;

use super::environment::{Seat, take_seat};
use super::spawn::{MAX_ORDER, Spawn};
use super::wire::{
    MAX_KEY, MAX_LINE, MAX_NAME, MAX_VALUE, Message, OUR_LAUNCHER, Reader, escape, unescape,
    unescape_bytes,
};
use crate::ensure;
use crate::error::{Doing, Result};

/// Each method that can fail costs one round trip to the launcher.
pub struct Client {
    socket: OwnedFd,
    /// Held from a request to its reply.
    reader: Mutex<Reader>,
    rank: usize,
    size: usize,
    job_name: String,
    launcher_is_ours: bool,
    parent_port: Option<String>,
}

impl Client {
    /// Joins the job that started this process. `None` means that the process is on its own, as
    /// are the children of a rank. Only the first call in a process can join.
    pub fn join() -> Result<Option<Self>> {
        let Some(Seat { socket, rank, size }) = take_seat()? else { return Ok(None) };
        unbuffer_stdout();
        Self::greet(socket, rank, size).map(Some)
    }

    pub(super) fn greet(socket: OwnedFd, rank: usize, size: usize) -> Result<Self> {
        let (reader, job_name, launcher_is_ours, parent_port) = Default::default();
        let mut client =
            Self { socket, reader, rank, size, job_name, launcher_is_ours, parent_port };
        let hello = Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1);
        let welcome = client.ask(hello, "response_to_init")?;
        client.launcher_is_ours = welcome.get("launcher") == Some(OUR_LAUNCHER);
        client.parent_port = welcome.get("parent").map(unescape);
        client.job_name = match welcome.get("kvsname") {
            Some(name) => name.into(),
            None => client.ask(Message::new("get_my_kvsname"), "my_kvsname")?.field("kvsname")?,
        };
        Ok(client)
    }

    /// Only our launcher serves [`Self::spawn`].
    pub fn is_ours(&self) -> bool {
        self.launcher_is_ours
    }

    pub fn is_gone(&self) -> bool {
        let mut socket = [PollFd::new(&self.socket, PollFlags::empty())];
        poll(&mut socket, Some(&Timespec::default())) == Ok(1)
    }

    /// Where the processes that spawned us wait, if any did.
    pub fn parent_port(&self) -> Option<&str> {
        self.parent_port.as_deref()
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The launcher's name for the job, the same on every rank.
    pub fn job_name(&self) -> &str {
        &self.job_name
    }

    /// Which of the command line's programs this rank runs, if the launcher says.
    pub fn appnum(&self) -> Result<Option<usize>> {
        Ok(self.ask(Message::new("get_appnum"), "appnum")?.field("appnum").ok())
    }

    /// How many processes can usefully run in all, if the launcher says.
    pub fn universe_size(&self) -> Result<Option<usize>> {
        let reply = self.ask(Message::new("get_universe_size"), "universe_size")?;
        Ok(reply.field("size").ok().filter(|&size| size > 0))
    }

    /// Publishes text that every rank can `get` after the next barrier. Put each key once.
    pub fn put(&self, key: &str, value: &str) -> Result {
        let value = escape(value);
        ensure!(value.len() < MAX_VALUE, Intern, "the value of the PMI key '{key}' is too long");
        self.ask(self.about("put", key)?.with("value", value), "put_result").map(drop)
    }

    pub fn barrier(&self) -> Result {
        self.ask(Message::new("barrier_in"), "barrier_out").map(drop)
    }

    /// A key that nobody has put is an error.
    pub fn get(&self, key: &str) -> Result<String> {
        let reply = self.ask(self.about("get", key)?, "get_result")?;
        Ok(unescape(&reply.field::<String>("value")?))
    }

    /// Starts a new world, whose [`Self::parent_port`] is `port`.
    pub fn spawn(&self, programs: &[Spawn], port: &str) -> Result {
        let order = postcard::to_allocvec(programs).expect("plain data");
        let len = order.len();
        ensure!(
            len <= MAX_ORDER,
            Spawn,
            "the commands take {len} bytes, but the limit is {MAX_ORDER}"
        );
        let part = |bytes| Message::new("spawn_part").with("bytes", escape(bytes));
        let parts: Vec<_> = order.chunks(MAX_LINE / 4).map(part).collect();
        let request = Message::new("spawn").with("port", escape(port));
        let reply = self.exchange(&parts, &request, "spawn_result")?;
        ensure!(is_success(&reply), Spawn, "{}", unescape(reply.get("msg").unwrap_or_default()));
        Ok(())
    }

    pub fn publish(&self, service: &[u8], port: &[u8]) -> Result {
        let request = about_service("publish_name", service)?.with("port", escape(port));
        let reply = self.exchange(&[], &request, "publish_result")?;
        ensure!(is_success(&reply), Service, "'{}' is published already", service.escape_ascii());
        Ok(())
    }

    pub fn unpublish(&self, service: &[u8]) -> Result {
        let reply =
            self.exchange(&[], &about_service("unpublish_name", service)?, "unpublish_result")?;
        ensure!(is_success(&reply), Service, "'{}' is not published", service.escape_ascii());
        Ok(())
    }

    pub fn look_up(&self, service: &[u8]) -> Result<Vec<u8>> {
        let reply = self.exchange(&[], &about_service("lookup_name", service)?, "lookup_result")?;
        ensure!(
            is_success(&reply),
            Name,
            "nobody in this job has published '{}'",
            service.escape_ascii()
        );
        Ok(unescape_bytes(&reply.field::<String>("port")?))
    }

    /// Tells the launcher that this rank's exit will be no failure.
    pub fn finalize(&self) -> Result {
        self.ask(Message::new("finalize"), "finalize_ack").map(drop)
    }

    /// Shows `message`, which names the rank, and has the launcher end the job. The caller flushes its output
    /// first and exits next, with [`abort_status`](super::abort_status).
    ///
    /// This takes no lock, since another thread may be waiting for a reply.
    pub fn abort(&self, code: i32, message: &str) {
        let request = Message::new("abort").with("exitcode", super::abort_status(code));
        // Our launcher prints only the first rank's message, however many fail alike.
        if self.launcher_is_ours {
            let request = request.with("reason", escape(format!("{message:.1200}")));
            if request.send(&self.socket).is_err() {
                show(message);
            }
        } else {
            show(message);
            wait_until_output_is_read();
            let _ = request.send(&self.socket);
        }
    }

    fn about(&self, command: &str, key: &str) -> Result<Message> {
        let key = escape(key);
        ensure!(key.len() < MAX_KEY, Intern, "the PMI key '{key}' is too long");
        Ok(Message::new(command).with("kvsname", &self.job_name).with("key", key))
    }

    fn ask(&self, request: Message, expected: &str) -> Result<Message> {
        let reply = self.exchange(&[], &request, expected)?;
        ensure!(is_success(&reply), Other, "the launcher answered {request} with {reply}");
        Ok(reply)
    }

    /// The reply may be a refusal. The `preamble` gets none.
    fn exchange(&self, preamble: &[Message], request: &Message, expected: &str) -> Result<Message> {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut messages = preamble.iter().chain([request]);
        messages.try_for_each(|message| message.send(&self.socket)).doing("reach the launcher")?;
        let reply = loop {
            if let Some(reply) = reader.take()? {
                break reply;
            }
            ensure!(reader.fill(&self.socket)?, Other, "the launcher has gone");
        };
        ensure!(reply.command() == expected, Other, "the launcher answered {request} with {reply}");
        Ok(reply)
    }
}

/// Intel's launcher leaves `rc` out of some replies.
fn is_success(reply: &Message) -> bool {
    reply.get("rc").is_none_or(|rc| rc == "0")
}

fn about_service(command: &str, service: &[u8]) -> Result<Message> {
    let (len, most) = (service.len(), MAX_NAME - 1);
    ensure!(
        (1..=most).contains(&len),
        Service,
        "service_name has {len} characters, not 1 to {most}"
    );
    Ok(Message::new(command).with("service", escape(service)))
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

/// One write keeps the line whole.
fn show(message: &str) {
    let _ = rustix::io::write(stderr(), format!("cohort: {message}\n").as_bytes());
}

/// MPICH's launcher drops whatever is still in a rank's pipes when it hears of an abort.
fn wait_until_output_is_read() {
    let deadline = Instant::now() + Duration::from_millis(200);
    let unread = || ioctl_fionread(stdout()).unwrap_or(0) + ioctl_fionread(stderr()).unwrap_or(0);
    while unread() > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
