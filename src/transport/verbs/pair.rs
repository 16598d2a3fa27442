//! A reliable queue pair, and the card by which its peer finds it.

use std::ffi::c_int;
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;

use super::bindings::*;
use super::device::{Device, done, made};
use super::packet::{SLOT, WINDOW};
use super::queues::{OUTGOING, Queues};

/// A window of packets, and some that control it.
const DEPTH: u32 = WINDOW + 8;
/// Devices do not say how much they can send inline, so these are tried in turn.
const INLINE_SIZES: [usize; 4] = [SLOT, 128, 64, 0];
/// A packet is sent again after 4 us times two to this power, which is a second; and that 7 times.
const RETRY_TIMEOUT: u8 = 18;
const RETRIES: u8 = 7;
/// The codes for waiting 0.64 ms, for ever, while the receiver has no buffer.
const BUSY_DELAY: u8 = 12;
const BUSY_RETRIES: u8 = 7;
const HOPS: u8 = 64;

/// Memory of the peer's.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Card {
    /// Zero if the peer could make no pair.
    pub number: u32,
    lid: u16,
    gid: [u8; 16],
    mtu: ibv_mtu,
    /// The most that one request may move.
    pub longest: u32,
    /// Where small packets may be written.
    pub ring: Option<Remote>,
}

impl Card {
    pub const BYTES: usize = 64;

    pub fn to_bytes(self) -> Vec<u8> {
        let Remote { address, key } = self.ring.unwrap_or(Remote { address: 0, key: 0 });
        let words = [self.number, self.lid.into(), self.mtu, self.longest, key].map(u64::from);
        words.iter().chain([&address]).flat_map(|word| word.to_le_bytes()).chain(self.gid).collect()
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let [number, lid, mtu, longest, key] = std::array::from_fn(|index| word(index) as u32);
        let ring = (word(5) != 0).then_some(Remote { address: word(5), key });
        Self { number, lid: lid as u16, gid: *bytes.last_chunk().unwrap(), mtu, longest, ring }
    }
}

pub enum Request {
    Send,
    Write(Remote),
    Read(Remote),
}

pub struct Pair {
    device: &'static Device,
    pair: *mut ibv_qp,
    pub card: Card,
    /// How many requests may be under way.
    pub depth: usize,
    /// The longest request whose bytes the device takes at once.
    pub inline: usize,
}

impl Pair {
    pub fn new(queues: &mut Queues) -> io::Result<Self> {
        let device = queues.device;
        let depth = DEPTH.min(device.limits.max_qp_wr as u32);
        let create = |inline: usize| {
            let cap = ibv_qp_cap {
                max_send_wr: depth,
                max_recv_wr: 0,
                max_send_sge: 1,
                max_recv_sge: 0,
                max_inline_data: inline as u32,
            };
            let (send_cq, recv_cq, srq) = (queues.completions, queues.completions, queues.receives);
            let (qp_context, qp_type, sq_sig_all) = (null_mut(), IBV_QPT_RC, 1);
            let mut wish =
                ibv_qp_init_attr { qp_context, send_cq, recv_cq, srq, cap, qp_type, sq_sig_all };
            // SAFETY: the queues outlive the pair.
            let pair = unsafe { device.verbs.ibv_create_qp(device.domain, &mut wish) };
            made(pair, "make a queue pair").map(|pair| (pair, inline))
        };
        let [first, others @ ..] = INLINE_SIZES;
        let (pair, inline) =
            others.into_iter().fold(create(first), |pair, size| pair.or_else(|_| create(size)))?;
        let key = queues.rings.as_ref().map(|rings| rings.remote_key());
        let ring = queues.take_ring().zip(key).map(|(address, key)| Remote { address, key });
        let ibv_port_attr { lid, active_mtu: mtu, max_msg_sz: longest, .. } = device.port.state;
        // SAFETY: it has just been made.
        let number = unsafe { (*pair).qp_num };
        let card = Card { number, lid, gid: device.port.gid, mtu, longest, ring };
        Ok(Self { device, pair, card, depth: depth as usize, inline })
    }

    pub fn connect(&self, peer: &Card) -> io::Result<()> {
        let Device { verbs, port, limits, .. } = self.device;
        let is_in_subnet = !port.is_ethernet() && peer.lid != 0 && peer.gid[..8] == port.gid[..8];
        let dgid = ibv_gid { raw: peer.gid };
        let grh = ibv_global_route {
            dgid,
            flow_label: 0,
            sgid_index: port.gid_index,
            hop_limit: HOPS,
            traffic_class: 0,
        };
        let (dlid, is_global, port_num) = (peer.lid, (!is_in_subnet).into(), port.number);
        let mut wish = ibv_qp_attr {
            port_num,
            qp_access_flags: IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
            ah_attr: ibv_ah_attr {
                grh,
                dlid,
                sl: 0,
                src_path_bits: 0,
                static_rate: 0,
                is_global,
                port_num,
            },
            path_mtu: peer.mtu.min(self.card.mtu),
            dest_qp_num: peer.number,
            rq_psn: peer.number,
            sq_psn: self.card.number,
            max_dest_rd_atomic: (limits.max_qp_rd_atom > 0).into(),
            max_rd_atomic: (limits.max_qp_init_rd_atom > 0).into(),
            min_rnr_timer: BUSY_DELAY,
            rnr_retry: BUSY_RETRIES,
            timeout: RETRY_TIMEOUT,
            retry_cnt: RETRIES,
            // SAFETY: zero is valid for it.
            ..unsafe { zeroed() }
        };
        let receiving = IBV_QP_AV
            | IBV_QP_PATH_MTU
            | IBV_QP_DEST_QPN
            | IBV_QP_RQ_PSN
            | IBV_QP_MAX_DEST_RD_ATOMIC
            | IBV_QP_MIN_RNR_TIMER;
        let sending = IBV_QP_SQ_PSN
            | IBV_QP_MAX_QP_RD_ATOMIC
            | IBV_QP_TIMEOUT
            | IBV_QP_RETRY_CNT
            | IBV_QP_RNR_RETRY;
        let opening = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
        for (state, fields) in
            [(IBV_QPS_INIT, opening), (IBV_QPS_RTR, receiving), (IBV_QPS_RTS, sending)]
        {
            wish.qp_state = state;
            // SAFETY: the pair is live.
            let code = unsafe {
                verbs.ibv_modify_qp(self.pair, &mut wish, (IBV_QP_STATE | fields) as c_int)
            };
            done(code, "connect a queue pair")?;
        }
        Ok(())
    }

    /// # Safety
    /// The memory stays registered and otherwise unused until the request completes, unless it is
    /// no longer than [`Self::inline`] and only sent.
    pub unsafe fn post(
        &self,
        queues: &Queues,
        request: Request,
        mut memory: ibv_sge,
    ) -> io::Result<()> {
        let (opcode, remote) = match request {
            Request::Send => (IBV_WR_SEND, None),
            Request::Write(remote) => (IBV_WR_RDMA_WRITE, Some(remote)),
            Request::Read(remote) => (IBV_WR_RDMA_READ, Some(remote)),
        };
        let is_inline = opcode != IBV_WR_RDMA_READ && memory.length as usize <= self.inline;
        let post = queues.operations().post_send.expect("every device sends");
        // SAFETY: zero is valid for a request; the rest is passed on from the caller.
        let code = unsafe {
            let mut request = ibv_send_wr {
                wr_id: OUTGOING,
                sg_list: &mut memory,
                num_sge: 1,
                opcode,
                ..zeroed()
            };
            request.send_flags = if is_inline { IBV_SEND_INLINE } else { 0 };
            if let Some(Remote { address, key }) = remote {
                (request.wr.rdma.remote_addr, request.wr.rdma.rkey) = (address, key);
            }
            post(self.pair, &mut request, &mut null_mut())
        };
        done(code, "post a send")
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { self.device.verbs.ibv_destroy_qp(self.pair) };
    }
}
