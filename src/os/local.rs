//! Abstract Unix stream sockets between processes of one user.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

pub fn listen(address: &str) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(address)?)
}

/// Other users are turned away.
pub fn accept(listener: &UnixListener) -> io::Result<UnixStream> {
    loop {
        let (caller, _) = listener.accept()?;
        if is_same_user(&caller)? {
            return Ok(caller);
        }
    }
}

pub fn dial(address: &str) -> io::Result<UnixStream> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(address)?)?;
    if is_same_user(&stream)? { Ok(stream) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// Whether a process of ours listens at `address`.
pub fn is_open(address: &str) -> io::Result<bool> {
    use io::ErrorKind::{ConnectionRefused, PermissionDenied};
    match dial(address) {
        Err(error) if matches!(error.kind(), ConnectionRefused | PermissionDenied) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

fn is_same_user(peer: &UnixStream) -> io::Result<bool> {
    Ok(socket_peercred(peer)?.uid == geteuid())
}
