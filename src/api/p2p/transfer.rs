//! Sends and receives.

use super::{Wanted, destination};
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Count, HandleOut, Peer, StatusOut, Tag, TypeArg, buffer_on};
use crate::api::form::{Ending, Form};
use crate::api::kinds::{Comm, Request};
use crate::datatype::{Buffer, Packed};
use crate::error::Result;
use crate::p2p::{Channel, Mode, Port, Status, Waiting};
use crate::sync::Shared;

/// The request that an operation starts on.
#[derive(Clone, Copy)]
pub(crate) enum Vehicle<'call> {
    New(&'call Comm),
    Persistent(Request),
}

impl Vehicle<'_> {
    #[inline(always)]
    fn request(self, port: &mut Port) -> Result<Request> {
        match self {
            Self::New(comm) => port.request(Some(&comm.scope)),
            Self::Persistent(request) => Ok(request),
        }
    }
}

#[inline(always)]
fn settle_null(port: Port, request: Request) {
    drop(port);
    request.settle(Status::PROC_NULL);
}

/// A send whose arguments have been checked.
pub(crate) struct Send {
    pub data: Buffer,
    pub dest: Option<usize>,
    pub tag: u32,
}

impl Send {
    #[inline(always)]
    pub fn new(data: Buffer, dest: Arg<Peer>, tag: Tag, comm: &Comm) -> Result<Self> {
        Ok(Self { data, dest: destination(dest, comm)?, tag: tag.0 })
    }

    #[inline(always)]
    pub fn start(&self, channel: &Channel, mode: Mode, vehicle: Vehicle) -> Result<Request> {
        let mut port = channel.lock();
        let request = vehicle.request(&mut port)?;
        match self.dest {
            Some(dest) => port.start_send(request, mode, dest, self.tag, 0, &self.data),
            None => settle_null(port, request),
        }
        Ok(request)
    }

    #[inline(always)]
    fn run<A: Abi>(self, mode: Mode, comm: &Comm, form: Form<A>) -> Result {
        match (form, self.dest) {
            (Form::Blocking, None) => {}
            (Form::Blocking, Some(dest)) => comm.channel.send(mode, dest, self.tag, &self.data)?,
            (Form::Nonblocking(out), _) => {
                out.set(self.start(&comm.channel, mode, Vehicle::New(comm))?.0)
            }
            (Form::Persistent(out), _) => {
                let channel = comm.channel.clone();
                out.open(comm)?.persist(move |request| {
                    self.start(&channel, mode, Vehicle::Persistent(request)).map(drop)
                });
            }
        }
        Ok(())
    }
}

/// A receive whose arguments have been checked.
#[derive(Clone)]
pub(crate) struct Receive {
    pub room: Buffer,
    pub wanted: Option<Wanted>,
}

impl Receive {
    #[inline(always)]
    pub fn new(room: Buffer, source: Arg<Peer>, tag: Option<Tag>, comm: &Comm) -> Result<Self> {
        Ok(Self { room, wanted: Wanted::new(source, tag, comm)? })
    }

    #[inline(always)]
    pub fn start(self, channel: &Channel, vehicle: Vehicle) -> Result<Request> {
        let mut port = channel.lock();
        let request = vehicle.request(&mut port)?;
        match self.wanted {
            Some(Wanted { source, tag }) => port.start_receive(request, source, tag, self.room),
            None => settle_null(port, request),
        }
        Ok(request)
    }

    #[inline(always)]
    fn run<A: Abi>(self, channel: &Channel, mut status: StatusOut<A>) -> Result {
        let mut received = Status::PROC_NULL;
        let outcome = match self.wanted {
            Some(Wanted { source, tag }) => channel.receive(source, tag, self.room, &mut received),
            None => Ok(()),
        };
        status.set(&received);
        outcome
    }
}

/// A ready send gains nothing over a standard one, so it is one.
#[doc(alias = "MPI_Rsend")]
#[inline(always)]
pub fn send<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    Send::new(buffer_on(comm, buf, count, datatype)?, dest, tag, comm)?.run(
        Mode::Standard,
        comm,
        form,
    )
}

pub fn ssend<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    Send::new(buffer_on(comm, buf, count, datatype)?, dest, tag, comm)?.run(
        Mode::Synchronous,
        comm,
        form,
    )
}

#[inline(always)]
pub fn recv<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    status: StatusOut<A>,
) -> Result {
    Receive::new(buffer_on(comm, buf, count, datatype)?, source, tag, comm)?
        .run(&comm.channel, status)
}

#[inline(always)]
pub fn irecv<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    request: HandleOut<A, Request>,
) -> Result {
    let receive = Receive::new(buffer_on(comm, buf, count, datatype)?, source, tag, comm)?;
    request.set(receive.start(&comm.channel, Vehicle::New(comm))?.0);
    Ok(())
}

pub fn recv_init<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    request: HandleOut<A, Request>,
) -> Result {
    let (receive, channel) = (
        Receive::new(buffer_on(comm, buf, count, datatype)?, source, tag, comm)?,
        comm.channel.clone(),
    );
    request.open(comm)?.persist(move |request| {
        receive.clone().start(&channel, Vehicle::Persistent(request)).map(drop)
    });
    Ok(())
}

/// A send and a receive that go together.
struct Swap {
    send: Send,
    receive: Receive,
    /// What is sent, if the receive overwrites the original.
    _copy: Option<Packed>,
}

impl Swap {
    fn replacing(mut send: Send, receive: Receive) -> Result<Self> {
        let copy = Packed::try_scratch(send.data.len())?;
        copy.whole().copy_from(&send.data);
        send.data = copy.whole();
        Ok(Self { send, receive, _copy: Some(copy) })
    }

    #[inline(always)]
    fn end<A: Abi>(self, comm: &Comm, ending: Ending<A>) -> Result {
        match ending {
            Ending::Status(status) => self.run(comm, status),
            Ending::Request(request) => self.start(comm, request),
        }
    }

    #[inline(always)]
    fn run<A: Abi>(self, comm: &Comm, status: StatusOut<A>) -> Result {
        let (Self { send, receive, _copy }, channel) = (self, &comm.channel);
        if send.dest.is_none_or(|dest| channel.lock().send_at_once(dest, send.tag, 0, &send.data)) {
            return receive.run(channel, status);
        }
        let sending = send.start(channel, Mode::Standard, Vehicle::New(comm))?;
        let received = receive.run(channel, status);
        sending.wait(&mut Status::default()).and(received)
    }

    fn start<A: Abi>(self, comm: &Comm, request: HandleOut<A, Request>) -> Result {
        let (Self { send, receive, _copy: copy }, channel) = (self, &comm.channel);
        let sending = send.start(channel, Mode::Standard, Vehicle::New(comm))?;
        let receiving = receive.start(channel, Vehicle::New(comm))?;
        request.open(comm)?.run(async move {
            let mut status = Status::default();
            let sent = sending.completion(Waiting::InTask, &mut status).await;
            let received = receiving.completion(Waiting::InTask, &mut status).await;
            drop(copy);
            sent.and(received).map(|()| status)
        });
        Ok(())
    }
}

#[inline(always)]
pub fn sendrecv<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    dest: Arg<Peer>,
    sendtag: Tag,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    source: Arg<Peer>,
    recvtag: Option<Tag>,
    comm: &Shared<Comm>,
    form: Ending<A>,
) -> Result {
    let send = Send::new(buffer_on(comm, sendbuf, sendcount, sendtype)?, dest, sendtag, comm)?;
    let receive =
        Receive::new(buffer_on(comm, recvbuf, recvcount, recvtype)?, source, recvtag, comm)?;
    Swap { send, receive, _copy: None }.end(comm, form)
}

pub fn sendrecv_replace<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    sendtag: Tag,
    source: Arg<Peer>,
    recvtag: Option<Tag>,
    comm: &Shared<Comm>,
    form: Ending<A>,
) -> Result {
    let buffer = buffer_on(comm, buf, count, datatype)?;
    let send = Send::new(buffer.clone(), dest, sendtag, comm)?;
    Swap::replacing(send, Receive::new(buffer, source, recvtag, comm)?)?.end(comm, form)
}
