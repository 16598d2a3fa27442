//! Buffered sends, and the buffers of the process, of a session and of a communicator.

use std::ffi::c_void;

use super::transfer::Send;
use crate::api::abi::Abi;
use crate::api::args::{
    Address, Arg, Count, CountOut, HandleOut, Out, Peer, Tag, TypeArg, buffer_on,
};
use crate::api::form::Form;
use crate::api::kinds::{Comm, Session};
use crate::api::session::session_of;
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::{Attachment, Request, SendBuffer, Status, Waiting, poll_once, wait_until};
use crate::sync::{Lock, Shared};
use crate::{constant, ensure, error};

pub(crate) static OF_PROCESS: Attachment = Lock::new(None);

fn send_buffered(Send { data, dest, tag }: &Send, comm: &Comm, receipt: Option<Request>) -> Result {
    let Some(dest) = *dest else {
        receipt.inspect(|receipt| receipt.settle(Status::PROC_NULL));
        return Ok(());
    };
    let attached = |attachment: &Attachment| attachment.lock().clone();
    let buffer = attached(&comm.buffer)
        .or_else(|| attached(&session_of(comm.group())?.buffer))
        .or_else(|| attached(&OF_PROCESS))
        .ok_or_else(|| error!(Buffer, "no buffer is attached"))?;
    let attempt = || buffer.lock().try_send(&comm.channel, dest, *tag, data, receipt);
    let sent = attempt()? || {
        poll_once();
        attempt()?
    };
    ensure!(sent, Buffer, "the attached buffer has no room for {} more bytes", data.len());
    Ok(())
}

pub fn bsend<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let send = Send::new(buffer_on(comm, buf, count, datatype)?, dest, tag, comm)?;
    match form {
        Form::Blocking => send_buffered(&send, comm, None)?,
        Form::Nonblocking(out) => {
            let receipt = out.open(comm)?;
            send_buffered(&send, comm, Some(receipt)).or_else(|error| {
                out.set(Id::NULL);
                receipt.free().and(Err(error))
            })?;
        }
        Form::Persistent(out) => {
            let (request, comm) = (out.open(comm)?, comm.clone());
            request.persist(move |receipt| send_buffered(&send, &comm, Some(receipt)));
        }
    }
    Ok(())
}

fn attach<A: Abi>(attachment: &Attachment, buffer: Address, size: i64) -> Result {
    let new = if buffer.pointer.addr() == constant!(A, MPI_BUFFER_AUTOMATIC as usize) {
        SendBuffer::default()
    } else {
        ensure!(size >= 0, Arg, "size is {size}, which is negative");
        ensure!(size == 0 || !buffer.pointer.is_null(), Buffer, "buffer is a null pointer");
        // SAFETY: the program leaves the memory to us until it detaches it.
        unsafe { SendBuffer::new(buffer.contiguous()?, size as usize) }
    };
    let mut attached = attachment.lock();
    ensure!(attached.is_none(), Buffer, "a buffer is attached already");
    *attached = Some(Shared::new(Lock::new(new)));
    Ok(())
}

/// Detaches the buffer, if there is one, and waits until its messages have left.
pub(crate) fn release(attachment: &Attachment) -> Option<Shared<Lock<SendBuffer>>> {
    let buffer = attachment.lock().take()?;
    wait_until(None, || buffer.lock().has_sent(usize::MAX).then_some(()));
    Some(buffer)
}

fn detach<A: Abi>(
    attachment: &Attachment,
    buffer_addr: Out<*mut c_void>,
    size: CountOut,
) -> Result {
    let automatic = (constant!(A, MPI_BUFFER_AUTOMATIC as usize), 0);
    let (address, len) =
        release(attachment).map_or((0, 0), |buffer| buffer.lock().memory.unwrap_or(automatic));
    buffer_addr.set(std::ptr::with_exposed_provenance_mut(address));
    size.set_or_undefined(Some(len as i64));
    Ok(())
}

/// Tells when the messages that are in the buffer now have left. Later ones do not count.
fn flushed(attachment: &Attachment) -> impl FnMut() -> Option<()> + use<> {
    let buffer = attachment.lock().clone();
    let count = buffer.as_ref().map_or(0, |buffer| buffer.lock().total);
    move || buffer.as_ref().is_none_or(|buffer| buffer.lock().has_sent(count)).then_some(())
}

fn flush(attachment: &Attachment) -> Result {
    wait_until(None, flushed(attachment));
    Ok(())
}

fn iflush<A: Abi>(attachment: &Attachment, request: HandleOut<A, Request>) -> Result {
    let (started, flushed) = (Request::unbound()?, flushed(attachment));
    started.run(async move {
        Waiting::InTask.until(started.lane(), flushed).await;
        Ok(Status::default())
    });
    request.set(started.0);
    Ok(())
}

pub fn buffer_attach<A: Abi>(buffer: Address, size: i64) -> Result {
    attach::<A>(&OF_PROCESS, buffer, size)
}

pub fn comm_attach_buffer<A: Abi>(comm: &Shared<Comm>, buffer: Address, size: i64) -> Result {
    attach::<A>(&comm.buffer, buffer, size)
}

pub fn session_attach_buffer<A: Abi>(
    session: &Shared<Session>,
    buffer: Address,
    size: i64,
) -> Result {
    attach::<A>(&session.buffer, buffer, size)
}

pub fn buffer_detach<A: Abi>(buffer_addr: Out<*mut c_void>, size: CountOut) -> Result {
    detach::<A>(&OF_PROCESS, buffer_addr, size)
}

pub fn comm_detach_buffer<A: Abi>(
    comm: &Shared<Comm>,
    buffer_addr: Out<*mut c_void>,
    size: CountOut,
) -> Result {
    detach::<A>(&comm.buffer, buffer_addr, size)
}

pub fn session_detach_buffer<A: Abi>(
    session: &Shared<Session>,
    buffer_addr: Out<*mut c_void>,
    size: CountOut,
) -> Result {
    detach::<A>(&session.buffer, buffer_addr, size)
}

pub fn buffer_flush() -> Result {
    flush(&OF_PROCESS)
}

pub fn comm_flush_buffer(comm: &Shared<Comm>) -> Result {
    flush(&comm.buffer)
}

pub fn session_flush_buffer(session: &Shared<Session>) -> Result {
    flush(&session.buffer)
}

pub fn buffer_iflush<A: Abi>(request: HandleOut<A, Request>) -> Result {
    iflush(&OF_PROCESS, request)
}

pub fn comm_iflush_buffer<A: Abi>(comm: &Shared<Comm>, request: HandleOut<A, Request>) -> Result {
    iflush(&comm.buffer, request)
}

pub fn session_iflush_buffer<A: Abi>(
    session: &Shared<Session>,
    request: HandleOut<A, Request>,
) -> Result {
    iflush(&session.buffer, request)
}
