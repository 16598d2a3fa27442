//! Noticing that a TCP peer's host has gone, or the way to it.
//!
//! The two kernels probe an idle connection, so a live one is never silent, whatever its processes
//! do. `TCP_USER_TIMEOUT` would also end one whose receiver merely computes with full buffers.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rustix::net::{getpeername, sockopt};

use super::contact::setup;
use crate::transport::Identity;

const ESTABLISHED: u8 = 1;
/// The kernel probes a full receiver at least this often, in seconds.
const LONGEST_BACKOFF: u32 = 120;

struct Patient {
    socket: Weak<OwnedFd>,
    peer: Identity,
    host: IpAddr,
    lane: usize,
    segments: u32,
    silent_seconds: u32,
}

#[derive(Default)]
pub struct Health {
    patients: Vec<Patient>,
    last_round: Option<Instant>,
}

fn seconds_between_rounds() -> u32 {
    (setup().timeout / 10).max(1)
}

impl Health {
    /// Also sets the socket's options. A Unix socket needs neither.
    pub fn admit(&mut self, socket: &Arc<OwnedFd>, peer: Identity, lane: usize) -> io::Result<()> {
        let Some(Ok(address)) = getpeername(socket)?.map(SocketAddr::try_from) else {
            return Ok(());
        };
        let interval = Duration::from_secs((setup().timeout / 5).clamp(1, 3600).into());
        sockopt::set_tcp_nodelay(socket, true)?;
        sockopt::set_tcp_keepidle(socket, interval)?;
        sockopt::set_tcp_keepintvl(socket, interval)?;
        sockopt::set_tcp_keepcnt(socket, 127)?;
        sockopt::set_socket_keepalive(socket, true)?;
        let (socket, host) = (Arc::downgrade(socket), address.ip().to_canonical());
        self.patients.push(Patient { socket, peer, host, lane, segments: 0, silent_seconds: 0 });
        Ok(())
    }

    /// How often [`Self::round`] must be called.
    pub fn pace(&self) -> Option<Duration> {
        (!self.patients.is_empty()).then(|| Duration::from_secs(seconds_between_rounds().into()))
    }

    /// Gives the links that have fallen silent: the peer, the lane and a description.
    pub fn round(&mut self) -> Vec<(Identity, usize, String)> {
        let mut silent = Vec::new();
        let Some(pace) = self.pace() else { return silent };
        if self.last_round.is_some_and(|last| last.elapsed() < pace.mul_f32(0.98)) {
            return silent;
        }
        self.last_round = Some(Instant::now());
        self.patients.retain_mut(|patient| {
            let Some(is_alive) = patient.examine() else { return false };
            if !is_alive {
                let Patient { peer, host, lane, silent_seconds, .. } = *patient;
                silent.push((
                    peer,
                    lane,
                    format!("nothing has come from {host} for {silent_seconds} s"),
                ));
            }
            is_alive
        });
        silent
    }
}

impl Patient {
    /// Whether the peer's host is alive; `None` if the connection has ended, or cannot tell.
    fn examine(&mut self) -> Option<bool> {
        let socket = self.socket.upgrade()?;
        // SAFETY: zero is a valid `tcp_info`, of which the kernel writes at most `len` bytes.
        let info = unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let mut len = size_of_val(&info) as libc::socklen_t;
            let place = (&raw mut info).cast();
            libc::getsockopt(
                socket.as_raw_fd(),
                libc::IPPROTO_TCP,
                libc::TCP_INFO,
                place,
                &mut len,
            );
            info
        };
        let libc::tcp_info { tcpi_state, tcpi_segs_in, tcpi_snd_wnd, .. } = info;
        if tcpi_state != ESTABLISHED || tcpi_segs_in == 0 {
            return None;
        }
        let is_silent = std::mem::replace(&mut self.segments, tcpi_segs_in) == tcpi_segs_in;
        self.silent_seconds =
            if is_silent { self.silent_seconds + seconds_between_rounds() } else { 0 };
        let backoff = if tcpi_snd_wnd == 0 { LONGEST_BACKOFF } else { 0 };
        Some(self.silent_seconds < setup().timeout + backoff)
    }
}
