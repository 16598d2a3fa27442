//! Sends and receives.
#![expect(clippy::missing_safety_doc, reason = "each takes the arguments of its MPI call")]

use std::ffi::{c_int, c_void};

use super::{buffer, communicator, dense, peer};
use crate::api::abi::Abi;
use crate::api::args::{Handle, StatusOut};
use crate::api::kinds::{Comm, Datatype};
use crate::api::startup;
use crate::constant;
use crate::p2p::{Mode, Request};

/// The source and the tag, either of which may be a wildcard.
#[inline(always)]
fn wanted<A: Abi>(source: c_int, tag: c_int, comm: &Comm) -> Option<(Option<usize>, Option<u32>)> {
    let (rank, number) = (peer(source, comm), u32::try_from(tag).ok());
    let has_source = rank.is_some() || source == constant!(A, MPI_ANY_SOURCE);
    (has_source && (number.is_some() || tag == constant!(A, MPI_ANY_TAG))).then_some((rank, number))
}

#[inline(always)]
pub unsafe fn send<A: Abi>(
    buf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    dest: c_int,
    tag: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let data = unsafe { buffer::<A>(buf, count, dense(datatype)?) }?;
    let (dest, tag) = (peer(dest, comm)?, tag.try_into().ok()?);
    comm.channel.lock().send_at_once(dest, tag, 0, &data).then_some(())
}

#[inline(always)]
pub unsafe fn isend<A: Abi>(
    buf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    dest: c_int,
    tag: c_int,
    comm: Handle<A, Comm>,
    out: *mut Handle<A, Request>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let (data, out) = unsafe { (buffer::<A>(buf, count, dense(datatype)?)?, out.as_mut()?) };
    let (dest, tag) = (peer(dest, comm)?, tag.try_into().ok()?);
    let mut port = comm.channel.lock();
    let request = port.request(Some(&comm.scope)).ok()?;
    *out = request.0.into();
    port.start_send(request, Mode::Standard, dest, tag, 0, &data);
    Some(())
}

#[inline(always)]
pub unsafe fn recv<A: Abi>(
    buf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    source: c_int,
    tag: c_int,
    comm: Handle<A, Comm>,
    status: *mut A::Status,
) -> Option<()> {
    let comm = communicator(comm)?;
    let is_ignored = status.addr() == constant!(A, MPI_STATUS_IGNORE as usize);
    // SAFETY: passed on from the caller.
    let (room, status) = unsafe {
        let status = if is_ignored { None } else { Some(status.as_mut()?) };
        (buffer::<A>(buf, count, dense(datatype)?)?, status)
    };
    let (source, tag) = wanted::<A>(source, tag, comm)?;
    let received = comm.channel.lock().receive_at_once(source, tag, &room, |_| true)?;
    StatusOut::<A>(status).set(&received);
    Some(())
}

#[inline(always)]
pub unsafe fn irecv<A: Abi>(
    buf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    source: c_int,
    tag: c_int,
    comm: Handle<A, Comm>,
    out: *mut Handle<A, Request>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let (room, out) = unsafe { (buffer::<A>(buf, count, dense(datatype)?)?, out.as_mut()?) };
    let (source, tag) = wanted::<A>(source, tag, comm)?;
    let mut port = comm.channel.lock();
    let request = port.request(Some(&comm.scope)).ok()?;
    *out = request.0.into();
    port.start_receive(request, source, tag, room);
    Some(())
}

#[inline(always)]
pub unsafe fn pready<A: Abi>(partition: c_int, request: Handle<A, Request>) -> Option<()> {
    startup::is_running().then_some(())?;
    Request(request.id()).hold_partition(partition as usize)
}
