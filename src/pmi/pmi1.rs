//! A rank's side of PMI-1, with the extensions of our launcher. Slurm's `pmi2` plug-in speaks it too.

use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};

use rustix::event::PollFlags;
use rustix::io::Errno;

use super::client::Service;
use super::hang::{Probe, Word};
use super::spawn::{MAX_ORDER, Spawn};
use super::wire::{
    MAX_KEY, MAX_LINE, MAX_VALUE, Message, OUR_LAUNCHER, Reader, escape, unescape, unescape_bytes,
};
use crate::ensure;
use crate::error::{Doing, Result};
use crate::os::watch;

pub struct Pmi1 {
    socket: OwnedFd,
    /// Held from a request to its reply.
    inbox: Mutex<Inbox>,
    /// The same on every rank.
    pub job_name: String,
    is_ours: bool,
    pub(super) parent_port: Option<String>,
}

#[derive(Default)]
struct Inbox {
    reader: Reader,
    probe: Option<Probe>,
}

impl Inbox {
    /// The next reply, if all of it has arrived. Probes are put aside.
    fn take(&mut self) -> Result<Option<Message>> {
        loop {
            match self.reader.take()? {
                Some(probe) if probe.command() == "probe" => self.probe = Some(probe.content()?),
                reply => return Ok(reply),
            }
        }
    }
}

impl Pmi1 {
    pub(super) fn greet(socket: OwnedFd) -> Result<Self> {
        let (inbox, job_name, is_ours, parent_port) = Default::default();
        let mut new = Self { socket, inbox, job_name, is_ours, parent_port };
        let hello = Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1);
        let welcome = new.ask(hello, "response_to_init")?;
        new.is_ours = welcome.get("launcher") == Some(OUR_LAUNCHER);
        new.parent_port = welcome.get("parent").map(unescape);
        new.job_name = match welcome.get("kvsname") {
            Some(name) => name.into(),
            None => new.ask(Message::new("get_my_kvsname"), "my_kvsname")?.field("kvsname")?,
        };
        Ok(new)
    }

    pub(super) fn is_ours(&self) -> bool {
        self.is_ours
    }

    pub(super) fn is_gone(&self) -> bool {
        watch::is_ready(&self.socket, PollFlags::empty())
    }

    pub(super) fn spawn(&self, programs: &[Spawn], port: &str) -> Result {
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

    /// A launcher that has gone needs no news.
    pub fn say(&self, word: &Word) {
        let _ = Message::holding("word", word).send(&self.socket);
    }

    /// The latest probe, unless another thread is waiting for a reply.
    pub fn take_probe(&self) -> Option<Probe> {
        let mut inbox = self.inbox.try_lock().ok()?;
        while watch::is_ready(&self.socket, PollFlags::IN)
            && inbox.reader.fill(&self.socket).ok()?
        {}
        inbox.take().ok()?;
        inbox.probe.take()
    }

    /// This takes no lock, since another thread may be waiting for a reply.
    pub(super) fn abort_with(&self, status: u8, reason: &str) -> Result<(), Errno> {
        abort(status).with("reason", escape(format!("{reason:.1200}"))).send(&self.socket)
    }

    /// Our launcher knows the job without being told its name, which errors might then show.
    fn about(&self, command: &str, key: &str) -> Result<Message> {
        let key = escape(key);
        ensure!(key.len() < MAX_KEY, Intern, "the PMI key '{key}' is too long");
        let job = if self.is_ours { "ours" } else { &self.job_name };
        Ok(Message::new(command).with("kvsname", job).with("key", key))
    }

    fn ask(&self, request: Message, expected: &str) -> Result<Message> {
        let reply = self.exchange(&[], &request, expected)?;
        ensure!(is_success(&reply), Other, "the launcher answered {request} with {reply}");
        Ok(reply)
    }

    /// The reply may be a refusal. The `preamble` gets none.
    fn exchange(&self, preamble: &[Message], request: &Message, expected: &str) -> Result<Message> {
        let mut inbox = self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
        let mut messages = preamble.iter().chain([request]);
        messages.try_for_each(|message| message.send(&self.socket)).doing("reach the launcher")?;
        let reply = loop {
            if let Some(reply) = inbox.take()? {
                break reply;
            }
            ensure!(inbox.reader.fill(&self.socket)?, Other, "the launcher has gone");
        };
        ensure!(reply.command() == expected, Other, "the launcher answered {request} with {reply}");
        Ok(reply)
    }
}

impl Service for Pmi1 {
    fn appnum(&self) -> Result<Option<usize>> {
        Ok(self.ask(Message::new("get_appnum"), "appnum")?.field("appnum").ok())
    }

    fn universe_size(&self) -> Result<Option<usize>> {
        Ok(self.ask(Message::new("get_universe_size"), "universe_size")?.field("size").ok())
    }

    fn put(&self, key: &str, value: &str) -> Result {
        let value = escape(value);
        ensure!(value.len() < MAX_VALUE, Intern, "the value of the PMI key '{key}' is too long");
        self.ask(self.about("put", key)?.with("value", value), "put_result").map(drop)
    }

    fn barrier(&self) -> Result {
        self.ask(Message::new("barrier_in"), "barrier_out").map(drop)
    }

    fn get(&self, _owner: usize, key: &str) -> Result<String> {
        let reply = self.ask(self.about("get", key)?, "get_result")?;
        Ok(unescape(&reply.field::<String>("value")?))
    }

    fn publish(&self, service: &[u8], port: &[u8]) -> Result<bool> {
        let request = about_service("publish_name", service).with("port", escape(port));
        Ok(is_success(&self.exchange(&[], &request, "publish_result")?))
    }

    fn unpublish(&self, service: &[u8]) -> Result<bool> {
        let request = about_service("unpublish_name", service);
        Ok(is_success(&self.exchange(&[], &request, "unpublish_result")?))
    }

    fn look_up(&self, service: &[u8]) -> Result<Option<Vec<u8>>> {
        let reply = self.exchange(&[], &about_service("lookup_name", service), "lookup_result")?;
        Ok(reply.get("port").filter(|_| is_success(&reply)).map(unescape_bytes))
    }

    fn finalize(&self) -> Result {
        self.ask(Message::new("finalize"), "finalize_ack").map(drop)
    }

    fn abort(&self, status: u8) {
        let _ = abort(status).send(&self.socket);
    }
}

fn abort(status: u8) -> Message {
    Message::new("abort").with("exitcode", status)
}

/// Intel's launcher leaves `rc` out of some replies, and Slurm's reports on names in `info`.
fn is_success(reply: &Message) -> bool {
    reply.get("rc").is_none_or(|rc| rc == "0") && reply.get("info") != Some("fail")
}

fn about_service(command: &str, service: &[u8]) -> Message {
    Message::new(command).with("service", escape(service))
}
