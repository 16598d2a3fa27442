//! Making and answering calls, and ending the job when one of its ranks is out of reach.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll::EventFlags;
use rustix::net::{SocketFlags, accept_with};
use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::call::{Call, Outcome, TICKS_PER_SECOND};
use super::contact::{OWN_ADDRESSES, local_address, setup};
use super::handshake::{Handshake, Hello, Verdict};
use super::health::Health;
use super::mailbox::{Connection, Door};
use super::watcher::{self, Watched};
use super::{Addresses, Contact, Mailbox, medium};
use crate::os::local;
use crate::os::secret::Secret;
use crate::transport::{Identity, Process, SERVICE_LANE, job_size};

/// The watcher's tokens. Each call and each stranger has one of its own after these.
const TIMER: u64 = 0;
const LISTENERS: u64 = 1;

const TICK: Duration = Duration::from_millis(1000 / TICKS_PER_SECOND as u64);
/// The callers that may be unproven at once, besides one for each rank.
const MOST_STRANGERS: usize = 128;
/// The ticks that the launcher gets to name a failed rank, before a peer that lost it does.
const GRACE: u32 = 2 * TICKS_PER_SECOND;

struct Switchboard {
    local: UnixListener,
    network: Option<OwnedFd>,
    timer: Watched,
    pace: Duration,
    ticks: u32,
    last_token: u64,
    /// Each with the tick at which it came; the oldest first.
    strangers: BTreeMap<u64, (Handshake, u32)>,
    calls: FxHashMap<u64, Call>,
    /// By peer and lane: the call that is under way, or none if there has been a link.
    links: FxHashMap<(Identity, u64), Option<u64>>,
    doors: &'static [Door],
    ports: FxHashMap<u64, (Secret, Arc<Mailbox>)>,
    reached: FxHashSet<IpAddr>,
    health: Health,
    /// Why the job will end, and at which tick.
    doom: Option<(String, u32)>,
    is_retired: bool,
}

static SWITCHBOARD: OnceLock<Mutex<Switchboard>> = OnceLock::new();

fn switchboard() -> MutexGuard<'static, Switchboard> {
    SWITCHBOARD.wait().lock().unwrap()
}

/// Lets other processes of this host reach us. They take one that does not listen for dead.
pub fn listen() -> io::Result<()> {
    static OPENING: Mutex<()> = Mutex::new(());
    let _alone = OPENING.lock().unwrap();
    if !is_listening() {
        watcher::start(|token| switchboard().serve(token))?;
        let opened = Switchboard::open()?;
        SWITCHBOARD.get_or_init(|| Mutex::new(opened));
    }
    Ok(())
}

#[inline]
pub fn is_listening() -> bool {
    SWITCHBOARD.get().is_some()
}

/// Lets other hosts reach us too.
pub fn open_network() -> io::Result<&'static Addresses> {
    listen()?;
    let mut switchboard = switchboard();
    if switchboard.network.is_none() {
        let (listener, addresses) = Addresses::listen()?;
        OWN_ADDRESSES.get_or_init(|| addresses);
        switchboard.network = Some(listener);
        switchboard.answer();
        make_room_for_links();
    }
    Ok(OWN_ADDRESSES.wait())
}

/// Links should not use up the descriptors that the program counts on.
fn make_room_for_links() {
    let mut limit = getrlimit(Resource::Nofile);
    let links = ((SERVICE_LANE + 1) * job_size() + MOST_STRANGERS) as u64;
    limit.current = limit.current.map(|now| (now + links).min(limit.maximum.unwrap_or(u64::MAX)));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// From now on this process needs no other, so losing one is no failure.
pub fn retire() {
    if is_listening() {
        switchboard().is_retired = true;
    }
}

fn line_of_port(secret: Secret) -> u64 {
    secret.sign("port") as u64 | 1 << 63
}

/// The mailbox gets a connection from each caller that knows `secret`. Needs [`listen`].
pub fn open_port(secret: Secret) -> io::Result<Arc<Mailbox>> {
    let mailbox = Mailbox::new()?;
    switchboard().ports.insert(line_of_port(secret), (secret, mailbox.clone()));
    Ok(mailbox)
}

pub fn close_port(secret: Secret) {
    switchboard().ports.remove(&line_of_port(secret));
}

/// The mailbox gets the outcome. Needs [`listen`].
pub fn call_port(port: &Contact) -> io::Result<Arc<Mailbox>> {
    let mailbox = Mailbox::new()?;
    switchboard().call(port, line_of_port(port.secret), mailbox.clone());
    Ok(mailbox)
}

pub(super) fn door(lane: usize) -> &'static Door {
    let doors = switchboard().doors;
    &doors[lane]
}

/// The lane's mailbox gets the outcome, unless it has had a link to `peer` already.
pub(super) fn call(peer: Process, lane: usize) {
    let (identity, contact) = (Identity::of(peer), Contact::of(peer));
    let mut switchboard = switchboard();
    if !switchboard.links.contains_key(&(identity, lane as u64)) {
        match contact {
            Ok(contact) => {
                let mailbox = switchboard.doors[lane].mailbox.clone();
                switchboard.call(&contact, lane as u64, mailbox);
            }
            Err(error) => switchboard.lose(identity, lane, error.to_string()),
        }
    }
}

/// Ends the job if `peer` belongs to it.
pub(super) fn report_loss(peer: Process, reason: &str) {
    switchboard().mourn(Identity::of(peer), reason);
}

impl Switchboard {
    fn open() -> io::Result<Self> {
        let local = local::listen(&local_address(Identity::own()))?;
        local.set_nonblocking(true)?;
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        let (network, pace, ticks, strangers, calls, links) = Default::default();
        let (ports, reached, health, doom, is_retired) = Default::default();
        let doors =
            (0..=SERVICE_LANE).map(|_| Door::open()).collect::<io::Result<Vec<_>>>()?.leak();
        let (timer, last_token) = (Watched::new(timer, TIMER)?, LISTENERS);
        watcher::watch_once(&local, LISTENERS, EventFlags::IN)?;
        Ok(Self {
            local,
            network,
            timer,
            pace,
            ticks,
            last_token,
            strangers,
            calls,
            links,
            doors,
            ports,
            reached,
            health,
            doom,
            is_retired,
        })
    }

    fn serve(&mut self, token: u64) {
        match token {
            TIMER => self.tick(),
            LISTENERS => self.answer(),
            _ if self.calls.contains_key(&token) => self.follow_up(token, Call::advance),
            _ => self.hear_stranger(token),
        }
    }

    /// Zero stops the ticks.
    fn set_pace(&mut self, pace: Duration) {
        if std::mem::replace(&mut self.pace, pace) != pace {
            let it_value = pace.try_into().expect("the pace is some seconds");
            let schedule = Itimerspec { it_interval: it_value, it_value };
            let _ = time::timerfd_settime(&self.timer.0, TimerfdTimerFlags::empty(), &schedule);
        }
    }

    fn new_token(&mut self) -> u64 {
        self.set_pace(TICK);
        self.last_token += 1;
        self.last_token
    }

    fn tick(&mut self) {
        let _ = rustix::io::read(&self.timer.0, &mut [0; 8]);
        self.ticks += 1;
        let tokens: Vec<_> = self.calls.keys().copied().collect();
        tokens.into_iter().for_each(|token| self.follow_up(token, Call::tick));
        while self.drop_stranger_older_than(setup().timeout * TICKS_PER_SECOND) {}
        for (peer, lane, reason) in self.health.round() {
            self.lose(peer, lane, reason);
        }
        if let Some((reason, _)) = self.doom.take_if(|(_, tick)| *tick <= self.ticks)
            && !self.is_retired
        {
            (setup().end_job)(&reason);
        }
        if self.calls.is_empty() && self.strangers.is_empty() && self.doom.is_none() {
            self.set_pace(self.health.pace().unwrap_or_default());
        }
        self.answer();
    }

    /// When there is no room for more callers, they wait in the kernel until the next tick.
    fn answer(&mut self) {
        let accept =
            |switchboard: &Self| match (local::accept(&switchboard.local), &switchboard.network) {
                (Err(_), Some(network)) => Ok(accept_with(network, SocketFlags::CLOEXEC)?),
                (caller, _) => caller.map(OwnedFd::from),
            };
        loop {
            let has_room = self.strangers.len() < MOST_STRANGERS + job_size();
            match has_room.then(|| accept(self)) {
                Some(Ok(socket)) => {
                    let token = self.new_token();
                    let stranger = Handshake::as_listener(socket, token).ok();
                    self.strangers.extend(stranger.map(|stranger| (token, (stranger, self.ticks))));
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => break,
                _ if self.drop_stranger_older_than(TICKS_PER_SECOND) => {}
                _ => return self.set_pace(TICK),
            }
        }
        let _ = watcher::watch_once(&self.local, LISTENERS, EventFlags::IN);
        self.network
            .as_ref()
            .map(|network| watcher::watch_once(network, LISTENERS, EventFlags::IN));
    }

    fn drop_stranger_older_than(&mut self, ticks: u32) -> bool {
        let oldest = self.strangers.first_entry().filter(|it| self.ticks - it.get().1 > ticks);
        oldest.map(|oldest| oldest.remove()).is_some()
    }

    fn hear_stranger(&mut self, token: u64) {
        let Some((mut stranger, since)) = self.strangers.remove(&token) else { return };
        match stranger.listen() {
            Ok(None) => _ = self.strangers.insert(token, (stranger, since)),
            Ok(Some(hello)) => _ = self.admit(stranger, hello),
            Err(_) => {}
        }
    }

    fn admit(&mut self, mut caller: Handshake, hello: Hello) -> Option<()> {
        let Hello { from, to, line, offers_verbs } = hello;
        let lane = self.doors.get(line as usize).map(|door| (setup().secret, door.mailbox.clone()));
        let (secret, mailbox) = lane.or_else(|| self.ports.get(&line).cloned())?;
        (to == Identity::own() && caller.is_signed_with(secret)).then_some(())?;
        // Of two calls that cross, the lower process's wins.
        let link = self.links.get(&(from, line)).copied();
        let verdict = match link.is_none_or(|call| call.is_some() && from < to) {
            false => Verdict::Crossed,
            true if offers_verbs && medium::offers_verbs() => Verdict::Verbs,
            true => Verdict::Socket,
        };
        caller.give_verdict(verdict, secret).ok().filter(|()| verdict != Verdict::Crossed)?;
        link.flatten().and_then(|ours| self.calls.remove(&ours));
        self.deliver(from, line, &mailbox, Ok(caller.into_connection(verdict)));
        Some(())
    }

    fn call(&mut self, contact: &Contact, line: u64, mailbox: Arc<Mailbox>) {
        let token = self.new_token();
        if line <= SERVICE_LANE as u64 {
            self.links.insert((contact.identity, line), Some(token));
        }
        self.calls.insert(token, Call::new(contact, line, mailbox, token, &self.reached));
        self.follow_up(token, Call::advance);
    }

    fn follow_up(&mut self, token: u64, step: fn(&mut Call) -> Option<Outcome>) {
        let Some(outcome) = self.calls.get_mut(&token).and_then(step) else { return };
        let Call { hello, mailbox, .. } = self.calls.remove(&token).unwrap();
        self.reached.extend(outcome.iter().filter_map(|&(_, host)| host));
        self.deliver(hello.to, hello.line, &mailbox, outcome.map(|(connection, _)| connection));
    }

    fn deliver(
        &mut self,
        peer: Identity,
        line: u64,
        mailbox: &Mailbox,
        outcome: Result<Connection, String>,
    ) {
        if line > SERVICE_LANE as u64 {
            return mailbox.post((peer, outcome));
        }
        self.links.insert((peer, line), None);
        match outcome {
            Ok(connection) => {
                // If this fails the connection has, as its lane will find.
                let _ = self.health.admit(&connection.socket, peer, line as usize);
                mailbox.post((peer, Ok(connection)));
            }
            Err(reason) => self.lose(peer, line as usize, reason),
        }
    }

    fn lose(&mut self, peer: Identity, lane: usize, reason: String) {
        self.mourn(peer, &reason);
        self.doors[lane].mailbox.post((peer, Err(reason)));
    }

    fn mourn(&mut self, peer: Identity, reason: &str) {
        let me = Identity::own();
        if peer.job == me.job && self.doom.is_none() {
            let reason = format!("rank {} cannot reach rank {}: {reason}", me.rank, peer.rank);
            self.doom = Some((reason, self.ticks + GRACE));
            self.set_pace(TICK);
        }
    }
}
