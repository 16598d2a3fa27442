//! Calling a process: its addresses race, each with a head start on the next.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use rustix::io::Errno;

use super::addresses::socket_for;
use super::contact::{OWN_ADDRESSES, local_address, setup};
use super::handshake::{Handshake, Hello, Verdict};
use super::mailbox::Connection;
use super::medium;
use super::{Contact, Mailbox};
use crate::os::local;
use crate::os::secret::Secret;
use crate::transport::{Identity, SERVICE_LANE};

/// Time goes by in ticks, so none passes while the job is suspended.
pub const TICKS_PER_SECOND: u32 = 10;
const HEAD_START: u32 = 3;
pub const ENDED: &str = "it has ended";

/// A connection, and the host that it goes to unless it is a Unix socket's.
pub type Outcome = Result<(Connection, Option<IpAddr>), String>;

pub struct Call {
    pub hello: Hello,
    pub mailbox: Arc<Mailbox>,
    secret: Secret,
    token: u64,
    untried: VecDeque<SocketAddr>,
    attempts: Vec<(Option<SocketAddr>, Handshake)>,
    failures: Vec<String>,
    /// The peer is calling us too, and that connection will serve.
    is_crossed: bool,
    age: u32,
}

impl Call {
    /// Its sockets are watched under `token`. Call [`Self::advance`] next.
    pub fn new(
        contact: &Contact,
        line: u64,
        mailbox: Arc<Mailbox>,
        token: u64,
        reached: &FxHashSet<IpAddr>,
    ) -> Self {
        let &Contact { identity: to, secret, ref addresses } = contact;
        let (untried, attempts, failures, is_crossed, age) = Default::default();
        let hello = Hello { from: Identity::own(), to, line, offers_verbs: false };
        let mut call =
            Self { hello, mailbox, secret, token, untried, attempts, failures, is_crossed, age };
        if to.job != hello.from.job || setup().node.holds(to.rank) {
            match local::dial(&local_address(to)) {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {}
                socket => call.attempt(None, socket.map(OwnedFd::from)),
            }
        }
        if let (Some(addresses), true) = (addresses, call.attempts.is_empty()) {
            let ours = OWN_ADDRESSES.get().map_or(&[][..], |ours| &ours.hosts);
            call.hello.offers_verbs = line <= SERVICE_LANE as u64 && medium::offers_verbs();
            call.untried = addresses.candidates(ours, reached).into();
        }
        call
    }

    fn attempt(&mut self, address: Option<SocketAddr>, socket: io::Result<OwnedFd>) {
        match socket.and_then(|socket| Handshake::as_caller(socket, self.token)) {
            Ok(handshake) => self.attempts.push((address, handshake)),
            Err(error) => self.note_failure(address, error),
        }
    }

    fn note_failure(&mut self, address: Option<SocketAddr>, failure: impl std::fmt::Display) {
        let place = address.map_or("its Unix socket".into(), |address| address.to_string());
        self.failures.push(format!("{place}: {failure}"));
    }

    fn try_next_address(&mut self) {
        let Some(address) = self.untried.pop_front() else { return };
        let socket =
            socket_for(address).and_then(|socket| match rustix::net::connect(&socket, &address) {
                Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
                Err(error) => Err(error.into()),
            });
        self.attempt(Some(address), socket);
    }

    pub fn advance(&mut self) -> Option<Outcome> {
        for (address, mut handshake) in std::mem::take(&mut self.attempts) {
            match handshake.call(self.hello, self.secret) {
                Ok(None) => self.attempts.push((address, handshake)),
                Ok(Some(Verdict::Crossed)) => {
                    (self.is_crossed, self.untried) = (true, VecDeque::new())
                }
                Ok(Some(verdict)) => {
                    return Some(Ok((
                        handshake.into_connection(verdict),
                        address.map(|it| it.ip()),
                    )));
                }
                Err(_) if address.is_none() => {}
                Err(error) => self.note_failure(address, error),
            }
        }
        while self.attempts.is_empty() && !self.untried.is_empty() {
            self.try_next_address();
        }
        (self.attempts.is_empty() && !self.is_crossed).then(|| self.failure())
    }

    pub fn tick(&mut self) -> Option<Outcome> {
        // A Unix socket tells when its process ends, so a silent one is only stopped.
        if matches!(self.attempts[..], [(None, _)]) {
            return None;
        }
        self.age += 1;
        if self.age.is_multiple_of(HEAD_START) {
            self.try_next_address();
        }
        let timeout = setup().timeout;
        if self.age < timeout * TICKS_PER_SECOND {
            return None;
        }
        for (address, _) in std::mem::take(&mut self.attempts) {
            self.note_failure(address, format_args!("no answer within {timeout} s"));
        }
        Some(self.failure())
    }

    fn failure(&self) -> Outcome {
        Err(match self.failures.join("; ") {
            none if none.is_empty() => ENDED.into(),
            failures => format!("no address works ({failures})"),
        })
    }
}
