//! Serving this process's mailboxes: any thread that waits in MPI does, and a helper thread when
//! an origin wakes it.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::net::{SendFlags, SocketAddrUnix, sendto};

use super::segment::Segment;
use crate::error::{Doing, Result};
use crate::os::foreign::{Foreign, Stretch};
use crate::os::{background, handover};
use crate::p2p::set_idle_chore;

/// The helper runs at any thread level, so these are not [`crate::sync`]'s types.
static POSTS: Mutex<Posts> = Mutex::new(Posts { all: Vec::new(), next: 0 });
static ANY_POSTS: AtomicBool = AtomicBool::new(false);
static HELPER: OnceLock<Helper> = OnceLock::new();

struct Posts {
    /// Each window's segment, and our rank in it.
    all: Vec<(Arc<Segment>, usize)>,
    next: usize,
}

fn serve((segment, rank): &(Arc<Segment>, usize)) -> bool {
    segment.mailbox(*rank).serve(&segment.control(*rank).gate)
}

/// Looks in one mailbox, so that many windows slow no wait. One that had an order is the next too.
pub fn serve_in_turn() -> bool {
    let Some(Ok(mut posts)) = ANY_POSTS.load(Relaxed).then(|| POSTS.try_lock()) else {
        return false;
    };
    let served = posts.all.get(posts.next).is_some_and(serve);
    if !served {
        posts.next = if posts.next + 1 < posts.all.len() { posts.next + 1 } else { 0 };
    }
    served
}

pub fn enlist(segment: Arc<Segment>, rank: usize) {
    let mut posts = POSTS.lock().unwrap();
    posts.all.push((segment, rank));
    ANY_POSTS.store(true, Relaxed);
    set_idle_chore(serve_in_turn);
}

pub fn dismiss(segment: &Arc<Segment>) {
    let mut posts = POSTS.lock().unwrap();
    posts.all.retain(|(other, _)| !Arc::ptr_eq(other, segment));
    ANY_POSTS.store(!posts.all.is_empty(), Relaxed);
}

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
        let work = move || {
            while rustix::io::retry_on_intr(|| rustix::io::read(&bell, &mut [0])).is_ok() {
                POSTS.lock().unwrap().all.iter().for_each(|post| _ = serve(post));
            }
        };
        background::start(work)?;
        Ok(Self { name, socket })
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
