//! The port that this process uses, and memory that it may touch.

use std::ffi::{CStr, c_int};
use std::mem::zeroed;
use std::sync::LazyLock;
use std::{fmt, fs, io};

use rustix::process::{Resource, getrlimit};

use super::bindings::*;

const LIBRARY: &str = "libibverbs.so.1";
/// Below this limit on locked memory, buffers shrink and users' memory is never registered.
const AMPLE_LOCKED_MEMORY: u64 = 8 << 20;

/// It stays open as long as the process.
pub struct Device {
    pub(super) verbs: &'static Verbs,
    pub(super) context: *mut ibv_context,
    pub(super) domain: *mut ibv_pd,
    pub(super) limits: ibv_device_attr,
    pub(super) port: Port,
    /// How much memory this process may lock, if that is little.
    pub scarce_memory: Option<u64>,
}

// SAFETY: libibverbs may be called from any thread.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

pub(super) struct Port {
    pub number: u8,
    pub state: ibv_port_attr,
    pub gid: [u8; 16],
    pub gid_index: u8,
}

/// The outcome of a call that returns null on failure.
pub(super) fn made<T>(object: *mut T, what: &str) -> io::Result<*mut T> {
    if object.is_null() { Err(refusal(io::Error::last_os_error(), what)) } else { Ok(object) }
}

/// The outcome of a call that returns an error's number.
pub(super) fn done(code: c_int, what: &str) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(refusal(io::Error::from_raw_os_error(code.abs()), what)) }
}

fn refusal(cause: io::Error, what: &str) -> io::Error {
    io::Error::other(format!("could not {what}: {cause}"))
}

impl Device {
    /// The first call loads the library.
    pub fn get() -> Result<&'static Self, &'static io::Error> {
        static DEVICE: LazyLock<io::Result<Device>> = LazyLock::new(Device::open);
        DEVICE.as_ref()
    }

    /// Takes the fastest active port, with InfiniBand before Ethernet.
    fn open() -> io::Result<Self> {
        // SAFETY: the bindings are that library's.
        let verbs = &*Box::leak(Box::new(unsafe { Verbs::new(LIBRARY) }.map_err(|error| {
            io::Error::other(format!("the verbs library is missing: {error}"))
        })?));
        let mut count = 0;
        // SAFETY: the list holds `count` devices, and a context outlives it.
        let contexts: Vec<_> = unsafe {
            let list = made(verbs.ibv_get_device_list(&mut count), "list the RDMA devices")?;
            let devices = (0..count as usize).map(|index| *list.add(index));
            // iWARP and others do not connect as InfiniBand does.
            let devices = devices.filter(|&device| (*device).transport_type == IBV_TRANSPORT_IB);
            let contexts = devices.map(|device| verbs.ibv_open_device(device));
            let contexts = contexts.filter(|context| !context.is_null()).collect();
            verbs.ibv_free_device_list(list);
            contexts
        };
        let ports = contexts.iter().rev().flat_map(|&context| Self::active_ports(verbs, context));
        let best = ports.max_by_key(Self::merit);
        for context in contexts {
            if best.as_ref().is_none_or(|best| best.context != context) {
                // SAFETY: nothing has been made in it.
                unsafe { verbs.ibv_close_device(context) };
            }
        }
        let mut device =
            best.ok_or_else(|| io::Error::other("no RDMA device has an active port"))?;
        // SAFETY: the context is open.
        device.domain = made(unsafe { verbs.ibv_alloc_pd(device.context) }, "use the RDMA device")?;
        Ok(device)
    }

    fn active_ports(
        verbs: &'static Verbs,
        context: *mut ibv_context,
    ) -> impl Iterator<Item = Self> {
        // SAFETY: zero is valid for it, and means no ports if the query fails.
        let limits = unsafe {
            let mut limits: ibv_device_attr = zeroed();
            verbs.ibv_query_device(context, &mut limits);
            limits
        };
        let ports = if limits.max_srq > 0 { limits.phys_port_cnt } else { 0 };
        let scarce_memory =
            getrlimit(Resource::Memlock).current.filter(|&it| it < AMPLE_LOCKED_MEMORY);
        (1..=ports).rev().filter_map(move |number| {
            let (port, domain) = (Port::query(verbs, context, number)?, std::ptr::null_mut());
            Some(Self { verbs, context, domain, limits, port, scarce_memory })
        })
    }

    fn merit(&self) -> impl Ord + use<> {
        let rate = fs::read_to_string(port_file(self.context, self.port.number, "rate"));
        let gigabits =
            rate.ok().and_then(|rate| rate.split([' ', '.']).next()?.parse::<u32>().ok());
        (!self.port.is_ethernet(), gigabits)
    }

    /// The memory must stay mapped while the result exists.
    pub(super) fn register(
        &'static self,
        memory: *const [u8],
        access: u32,
    ) -> io::Result<Registration> {
        let start = memory.cast_mut().cast();
        // SAFETY: registering only pins pages; transfers are asked for elsewhere.
        let region =
            unsafe { self.verbs.ibv_reg_mr(self.domain, start, memory.len(), access as c_int) };
        Ok(Registration { device: self, region: made(region, "register memory")? })
    }
}

fn device_text(context: *mut ibv_context, field: fn(&ibv_device) -> &[std::ffi::c_char]) -> String {
    // SAFETY: an open context has its device, whose names end with a null.
    unsafe { CStr::from_ptr(field(&*(*context).device).as_ptr()) }.to_string_lossy().into()
}

fn port_file(context: *mut ibv_context, port: u8, name: &str) -> String {
    format!("{}/ports/{port}/{name}", device_text(context, |device| &device.ibdev_path))
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} port {}", device_text(self.context, |device| &device.name), self.port.number)
    }
}

impl Port {
    fn query(verbs: &Verbs, context: *mut ibv_context, number: u8) -> Option<Self> {
        // SAFETY: zero is valid for it, and the call writes its leading fields.
        let state = unsafe {
            let mut state: ibv_port_attr = zeroed();
            verbs.ibv_query_port(context, number, (&raw mut state).cast());
            state
        };
        let mut port = Self { number, state, gid: [0; _], gid_index: 0 };
        let gid_at = |index: u8| {
            let mut gid = ibv_gid { raw: [0; _] };
            // SAFETY: the call writes one GID, and every form of that is bytes.
            let gid = unsafe {
                verbs.ibv_query_gid(context, number, index.into(), &mut gid);
                gid.raw
            };
            (gid != [0; _]).then_some((gid, index))
        };
        // Version 2 of RoCE can be routed, except from a link-local address.
        let merit = |&(gid, index): &([u8; 16], u8)| {
            let kind =
                fs::read_to_string(port_file(context, number, &format!("gid_attrs/types/{index}")));
            let address = std::net::Ipv6Addr::from(gid);
            let is_version_2 = kind.is_ok_and(|kind| kind.contains("v2"));
            (is_version_2, !address.is_unicast_link_local(), address.to_ipv4_mapped().is_some())
        };
        let gids = match state.state {
            IBV_PORT_ACTIVE if port.is_ethernet() => state.gid_tbl_len.min(u8::MAX.into()) as u8,
            IBV_PORT_ACTIVE => 1,
            _ => 0,
        };
        (port.gid, port.gid_index) = (0..gids).rev().filter_map(gid_at).max_by_key(merit)?;
        Some(port)
    }

    pub fn is_ethernet(&self) -> bool {
        u32::from(self.state.link_layer) == IBV_LINK_LAYER_ETHERNET
    }
}

/// Users' memory is registered for one transfer only, so no registration outlives its pages.
pub(super) struct Registration {
    device: &'static Device,
    region: *mut ibv_mr,
}

impl Registration {
    fn region(&self) -> &ibv_mr {
        // SAFETY: it lasts until we are dropped.
        unsafe { &*self.region }
    }

    pub fn len(&self) -> usize {
        self.region().length
    }

    pub fn address(&self) -> u64 {
        self.region().addr as u64
    }

    pub fn remote_key(&self) -> u32 {
        self.region().rkey
    }

    pub fn part(&self, offset: usize, len: usize) -> ibv_sge {
        assert!(offset + len <= self.len());
        ibv_sge {
            addr: self.address() + offset as u64,
            length: len as u32,
            lkey: self.region().lkey,
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { self.device.verbs.ibv_dereg_mr(self.region) };
    }
}
