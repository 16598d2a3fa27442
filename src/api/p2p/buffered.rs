//! Buffered sends.

use std::ffi::c_void;
use std::sync::Mutex;

use super::transfer::Send;
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Count, CountOut, Out, Peer, Tag, TypeArg, buffer};
use crate::api::form::Form;
use crate::api::kinds::Comm;
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::{Channel, Request, SendBuffer, Status, poll_once, wait_until};
use crate::sync::Shared;
use crate::{ensure, error};

static ATTACHED: Mutex<Option<SendBuffer>> = Mutex::new(None);

fn send_buffered(
    Send { data, dest, tag }: &Send,
    channel: &Channel,
    receipt: Option<Request>,
) -> Result {
    let Some(dest) = *dest else {
        receipt.inspect(|receipt| receipt.settle(Status::PROC_NULL));
        return Ok(());
    };
    let attempt = || {
        let mut attached = ATTACHED.lock().unwrap();
        attached
            .as_mut()
            .ok_or_else(|| error!(Buffer, "no buffer is attached"))?
            .try_send(channel, dest, *tag, data, receipt)
    };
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
    let send = Send::new(buffer(buf, count, datatype)?, dest, tag, comm)?;
    match form {
        Form::Blocking => send_buffered(&send, &comm.channel, None)?,
        Form::Nonblocking(out) => {
            let receipt = out.open(comm)?;
            send_buffered(&send, &comm.channel, Some(receipt)).or_else(|error| {
                out.set(Id::NULL);
                receipt.free().and(Err(error))
            })?;
        }
        Form::Persistent(out) => {
            let channel = comm.channel.clone();
            out.open(comm)?.persist(move |receipt| send_buffered(&send, &channel, Some(receipt)));
        }
    }
    Ok(())
}

pub fn buffer_attach(buffer: Address, size: Arg<i64>) -> Result {
    let size = usize::try_from(size.value)
        .map_err(|_| error!(Arg, "size is {}, which is negative", size.value))?;
    ensure!(size == 0 || !buffer.pointer.is_null(), Buffer, "buffer is a null pointer");
    let mut attached = ATTACHED.lock().unwrap();
    ensure!(attached.is_none(), Buffer, "a buffer is attached already");
    // SAFETY: the program leaves the memory to us until it detaches it.
    *attached = Some(unsafe { SendBuffer::new(buffer.pointer, size) });
    Ok(())
}

pub fn buffer_detach(buffer_addr: Out<*mut c_void>, size: CountOut) -> Result {
    let detached = wait_until(None, || {
        let mut attached = ATTACHED.lock().unwrap();
        attached.as_mut().is_none_or(SendBuffer::is_drained).then(|| attached.take())
    });
    let (address, len) = detached.map_or((0, 0), |buffer| (buffer.address, buffer.size));
    buffer_addr.set(std::ptr::with_exposed_provenance_mut(address));
    size.set_or_undefined(Some(len as i64));
    Ok(())
}
