//! Where a process listens for TCP, and the order in which to try that.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::str::FromStr;
use std::{fmt, fs, io};

use if_addrs::{Interface, get_if_addrs};
use rustc_hash::FxHashSet;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

/// How container and virtual-machine managers name their private networks.
const PRIVATE: [&str; 7] = ["docker", "br-", "virbr", "veth", "cni", "podman", "lxc"];

#[derive(Clone, PartialEq, Debug)]
pub struct Addresses {
    pub port: u16,
    /// The most promising first.
    pub hosts: Vec<IpAddr>,
}

pub(super) fn socket_for(address: SocketAddr) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(family, SocketType::STREAM, flags, None)?)
}

fn listen_at(everywhere: IpAddr) -> io::Result<(OwnedFd, u16)> {
    let address = SocketAddr::new(everywhere, 0);
    let listener = socket_for(address)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&listener, false)?;
    }
    net::bind(&listener, &address)?;
    net::listen(&listener, i32::MAX)?;
    let port = SocketAddr::try_from(net::getsockname(&listener)?)?.port();
    Ok((listener, port))
}

fn promise(interface: &Interface) -> impl Ord + use<> {
    let Interface { name, is_p2p: is_tunnel, .. } = interface;
    let speed = fs::read_to_string(format!("/sys/class/net/{name}/speed")).unwrap_or_default();
    let is_private = PRIVATE.iter().any(|prefix| name.starts_with(prefix));
    (is_private, *is_tunnel, Reverse(speed.trim().parse::<u32>().ok()), interface.ip().is_ipv6())
}

impl Addresses {
    pub const MOST: usize = 12;

    /// Listens on every interface, in both versions of IP if the kernel has both.
    pub(super) fn listen() -> io::Result<(OwnedFd, Self)> {
        let (listener, port) = listen_at(Ipv6Addr::UNSPECIFIED.into())
            .or_else(|_| listen_at(Ipv4Addr::UNSPECIFIED.into()))?;
        let mut interfaces = get_if_addrs()?;
        interfaces.retain(|interface| interface.is_oper_up() && !interface.is_loopback());
        interfaces.sort_by_cached_key(promise);
        let hosts = interfaces.iter().map(Interface::ip).take(Self::MOST).collect();
        Ok((listener, Self { port, hosts }))
    }

    /// What a process at `ours` should try, in order. It has `reached` some hosts before.
    pub(super) fn candidates(
        &self,
        ours: &[IpAddr],
        reached: &FxHashSet<IpAddr>,
    ) -> Vec<SocketAddr> {
        let mut hosts = self.hosts.clone();
        if hosts == ours {
            hosts = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        }
        // An address that both hosts have, as with docker0, leads back to us.
        hosts.sort_by_key(|host| (!reached.contains(host), ours.contains(host)));
        hosts.into_iter().map(|host| SocketAddr::new(host, self.port)).collect()
    }
}

impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.port)?;
        self.hosts.iter().try_for_each(|host| write!(f, ",{host}"))
    }
}

impl FromStr for Addresses {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut fields = text.split(',');
        let port = fields.next().ok_or(())?.parse().map_err(drop)?;
        let hosts = fields.take(Self::MOST).map(str::parse).collect::<Result<_, _>>();
        Ok(Self { port, hosts: hosts.map_err(drop)? })
    }
}
