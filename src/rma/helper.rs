//! The thread that takes orders while the program is outside MPI, and how origins wake it.

use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvFlags, SendFlags, SocketAddrUnix, recv, sendto};
use smallvec::SmallVec;

use super::{host, wire};
use crate::error::{Doing, Result};
use crate::os::foreign::{Foreign, Stretch};
use crate::os::{background, handover};

static HELPER: OnceLock<Helper> = OnceLock::new();

/// It sleeps on a socket. A datagram carries nothing, so a stranger's can only wake it in vain.
struct Helper {
    name: u64,
    socket: Arc<UnixDatagram>,
}

impl Helper {
    fn start() -> io::Result<Self> {
        let name = handover::random_name()? as u64;
        let address = SocketAddr::from_abstract_name(handover::address(name.into()))?;
        let socket = Arc::new(UnixDatagram::bind_addr(&address)?);
        let bell = socket.clone();
        background::start(move || work(&bell))?;
        Ok(Self { name, socket })
    }
}

fn work(bell: &UnixDatagram) {
    loop {
        let (wire, limit) = wire::stand_in();
        let watch = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
        let mut watched: SmallVec<[_; 2]> =
            [bell.as_fd()].into_iter().chain(wire).map(watch).collect();
        _ = poll(&mut watched, limit.and_then(|limit| limit.try_into().ok()).as_ref());
        if !watched[0].revents().is_empty() {
            _ = recv(bell, &mut [0], RecvFlags::DONTWAIT);
            host::serve_all();
        }
    }
}

/// How to reach a process that takes orders.
#[derive(Clone, Copy, Default)]
pub struct Contact {
    pub process: u64,
    /// Its helper's name, and where that lies in its memory.
    pub name: u64,
    pub name_at: u64,
}

/// Starts the helper, if this is the first time.
pub fn contact() -> Result<Contact> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock().unwrap();
    let helper = match HELPER.get() {
        Some(helper) => helper,
        None => {
            let helper = Helper::start().doing("start the helper thread")?;
            HELPER.get_or_init(|| helper)
        }
    };
    let name_at = (&raw const helper.name).addr() as u64;
    Ok(Contact { process: std::process::id().into(), name: helper.name, name_at })
}

impl Contact {
    pub fn wake_helper(&self) {
        let own = HELPER.get().expect("whoever gives orders takes them too");
        let address = handover::address(self.name.into());
        // A full queue will wake it as well, and an origin that waits long tries again.
        _ = SocketAddrUnix::new_abstract_name(address.as_bytes())
            .and_then(|address| sendto(&own.socket, &[0], SendFlags::DONTWAIT, &address));
    }

    pub fn memory(&self) -> Foreign {
        Foreign(self.process as _)
    }

    /// Whether the kernel lets us in. In another namespace, the id may also be another process's.
    pub fn is_readable(&self) -> bool {
        let mut name = [0; 8];
        let stretch = Stretch { address: self.name_at as usize, len: name.len() };
        self.memory().read(&[stretch], &mut name).is_ok() && name == self.name.to_ne_bytes()
    }
}
