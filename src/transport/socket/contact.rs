//! What it takes to call a process.

use std::net::{IpAddr, Ipv6Addr};
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, OnceLock};
use std::{fs, iter};

use rustc_hash::FxHashMap;

use super::{Addresses, Medium};
use crate::error::Result;
use crate::os::secret::Secret;
use crate::transport::shm::Node;
use crate::transport::{Identity, Process, is_foreign};

/// What the job gives the transport.
pub struct Setup {
    pub node: &'static Node,
    pub secret: Secret,
    /// The seconds after which a silent peer is given up.
    pub timeout: u32,
    pub medium: Medium,
    /// Asks the launcher about a rank on another node.
    pub look_up: fn(Process) -> Result<Addresses>,
    pub end_job: fn(&str) -> !,
}

static SETUP: OnceLock<Setup> = OnceLock::new();
pub(super) static OWN_ADDRESSES: OnceLock<Addresses> = OnceLock::new();
static FOREIGNERS: Mutex<FxHashMap<Identity, Contact>> =
    Mutex::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));

pub fn configure(setup: Setup) {
    SETUP.get_or_init(|| setup);
}

pub(super) fn setup() -> &'static Setup {
    SETUP.get().expect("MPI has been started")
}

#[derive(Clone)]
pub struct Contact {
    pub identity: Identity,
    /// What its listeners demand.
    pub secret: Secret,
    /// Absent while it listens only on its own host.
    pub addresses: Option<Addresses>,
}

impl Contact {
    pub const WORDS: usize = 6 + 2 * Addresses::MOST;

    pub fn own() -> Self {
        let addresses = OWN_ADDRESSES.get().cloned();
        Self { identity: Identity::own(), secret: setup().secret, addresses }
    }

    pub(super) fn of(process: Process) -> Result<Self> {
        let identity = Identity::of(process);
        if is_foreign(process) {
            return Ok(FOREIGNERS.lock().unwrap()[&identity].clone());
        }
        let Setup { node, secret, look_up, .. } = *setup();
        let addresses = (!node.holds(process)).then(|| look_up(process)).transpose()?;
        Ok(Self { identity, secret, addresses })
    }

    /// This must come before a process of another job is in any communicator.
    pub fn remember(self) {
        if self.identity.job != Identity::own().job {
            FOREIGNERS.lock().unwrap().insert(self.identity, self);
        }
    }

    /// Differs between processes that cannot reach each other's Unix sockets.
    pub fn host() -> u64 {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        let network = fs::metadata("/proc/self/ns/net").ok().map(|namespace| namespace.ino());
        let (system, user) = (rustix::system::uname(), rustix::process::geteuid().as_raw());
        Secret(0).sign(format!("{boot:?} {network:?} {:?} {user}", system.nodename())) as u64
    }

    pub fn to_words(&self) -> Vec<u64> {
        let halves = |whole: u128| [whole as u64, (whole >> 64) as u64];
        let (port, hosts) = self.addresses.as_ref().map_or((0, &[][..]), |it| (it.port, &it.hosts));
        let bits = hosts.iter().map(|host| match host {
            IpAddr::V4(host) => host.to_ipv6_mapped().to_bits(),
            IpAddr::V6(host) => host.to_bits(),
        });
        let head =
            [self.identity.to_words(), halves(self.secret.0), [port.into(), hosts.len() as u64]];
        let words = head.into_iter().chain(bits.map(halves)).flatten();
        words.chain(iter::repeat(0)).take(Self::WORDS).collect()
    }

    pub fn from_words(words: &[u64; Self::WORDS]) -> Self {
        let whole = |&[low, high]: &[u64; 2]| u128::from(low) | u128::from(high) << 64;
        let pairs = words.as_chunks().0;
        let [port, count] = pairs[2];
        let host = |pair| Ipv6Addr::from_bits(whole(pair)).to_canonical();
        let hosts = pairs[3..].iter().take(count as usize).map(host).collect();
        Self {
            identity: Identity::from_words(&pairs[0]),
            secret: Secret(whole(&pairs[1])),
            addresses: (port != 0).then_some(Addresses { port: port as u16, hosts }),
        }
    }
}

/// The abstract Unix socket at which a process listens.
pub(super) fn local_address(Identity { job, rank }: Identity) -> String {
    format!("cohort-{job:016x}-{rank}")
}
