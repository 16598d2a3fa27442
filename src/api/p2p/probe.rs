//! Probes, and receives of the messages that matched probes claim.

use std::ffi::c_int;

use super::Wanted;
use crate::api::abi::Abi;
use crate::api::args::{
    Address, Arg, Count, HandleOut, Out, Peer, StatusOut, Tag, TypeArg, buffer_in,
};
use crate::api::form::Ending;
use crate::api::kinds::{Comm, MESSAGE_NO_PROC, Message};
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::stall::Matter;
use crate::p2p::{Request, Status, poll_once};
use crate::sync::Shared;

/// Looks once, and once more after making progress.
fn glance<T>(look: impl Fn() -> Option<T>) -> Option<T> {
    look().or_else(|| {
        poll_once();
        look()
    })
}

fn wait<T>(
    wanted: Option<Wanted>,
    comm: &Comm,
    look: impl Fn(Option<Wanted>, &Comm) -> Option<T>,
) -> Result<T> {
    let (source, tag) = wanted.map_or((None, None), |wanted| (wanted.source, wanted.tag));
    let wait = || comm.channel.wait_for_message(source, || look(wanted, comm));
    comm.channel.waiting_for(Matter::Probe, source, tag, wait)
}

fn look(wanted: Option<Wanted>, comm: &Comm) -> Option<Status> {
    wanted.map_or(Some(Status::PROC_NULL), |Wanted { source, tag }| comm.channel.probe(source, tag))
}

pub fn probe<A: Abi>(
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    mut status: StatusOut<A>,
) -> Result {
    let (wanted, comm) = (Wanted::new(source, tag, comm)?, comm.clone());
    status.set(&wait(wanted, &comm, look)?);
    Ok(())
}

pub fn iprobe<A: Abi>(
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    flag: Out<c_int>,
    mut status: StatusOut<A>,
) -> Result {
    let wanted = Wanted::new(source, tag, comm)?;
    flag.set(glance(|| look(wanted, comm)).inspect(|found| status.set(found)).is_some());
    Ok(())
}

/// The inner `None` is the message from `MPI_PROC_NULL`.
fn claim(wanted: Option<Wanted>, comm: &Comm) -> Option<Option<Message>> {
    wanted.map_or(Some(None), |Wanted { source, tag }| {
        comm.channel.claim(source, tag, &comm.scope).map(Some)
    })
}

fn hand_over<A: Abi>(
    claimed: Option<Message>,
    message: HandleOut<A, Message>,
    mut status: StatusOut<A>,
) -> Result {
    status.set(&claimed.as_ref().map_or(Status::PROC_NULL, Message::status));
    message.set(MESSAGE_NO_PROC);
    claimed.map_or(Ok(()), |claimed| message.create(Shared::new(claimed)))
}

pub fn mprobe<A: Abi>(
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    message: HandleOut<A, Message>,
    status: StatusOut<A>,
) -> Result {
    let (wanted, comm) = (Wanted::new(source, tag, comm)?, comm.clone());
    hand_over(wait(wanted, &comm, claim)?, message, status)
}

pub fn improbe<A: Abi>(
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    flag: Out<c_int>,
    message: HandleOut<A, Message>,
    status: StatusOut<A>,
) -> Result {
    let wanted = Wanted::new(source, tag, comm)?;
    let claimed = glance(|| claim(wanted, comm));
    flag.set(claimed.is_some());
    message.set(Id::NULL);
    claimed.map_or(Ok(()), |claimed| hand_over(claimed, message, status))
}

pub fn mrecv<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    message: HandleOut<A, Message>,
    form: Ending<A>,
) -> Result {
    let request = if message.current().value.id() == MESSAGE_NO_PROC {
        message.set(Id::NULL);
        Request::unbound().inspect(|request| request.settle(Status::PROC_NULL))?
    } else {
        let claimed = message.current().get()?;
        let room = buffer_in(claimed.representation, buf, count, datatype)
            .map_err(|error| error.on(Some(claimed.scope.clone())))?;
        let request = claimed.start_receive(room)?;
        message.free()?;
        request
    };
    match form {
        Ending::Request(out) => out.set(request.0),
        Ending::Status(mut status) => {
            let mut received = Status::default();
            let outcome = request.wait(&mut received);
            status.set(&received);
            outcome?;
        }
    }
    Ok(())
}
