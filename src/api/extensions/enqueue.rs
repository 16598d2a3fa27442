//! Calls that take their place in the order of a CUDA stream, and return at once.
//!
//! Each is an ordinary call on host memory, which the stream's [`Relay`] makes when its time comes.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::stream::relay_of;
use crate::api::abi::Abi;
use crate::api::args::{
    Address, Arg, Array, Count, Handle, HandleOut, Peer, StatusOut, Statuses, Tag, TypeArg,
    buffer_in,
};
use crate::api::collective::reduction::operands;
use crate::api::form::{Ending, Form};
use crate::api::kinds::{Comm, Op, Request};
use crate::api::p2p::transfer::{Receive, Send as Message, Vehicle};
use crate::coll::{Allreduce, Operands};
use crate::cuda::{Relay, Room};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::{Hooks, Mode, Status, wake_other_threads};
use crate::sync::Shared;
use crate::{ensure, error};

/// A buffer, and room for it on the host if it is a GPU's.
#[derive(Clone)]
struct Staged {
    buffer: Buffer,
    room: Arc<Room>,
}

impl Staged {
    fn new(relay: &mut Relay, buffer: Buffer) -> Result<Self> {
        if buffer.gpu().is_some() {
            let alike = !buffer.converts();
            ensure!(
                alike,
                UnsupportedOperation,
                "device data cannot be enqueued between unlike machines"
            );
            let is_here = buffer.native_gpu() == Some(relay.gpu);
            ensure!(is_here, Buffer, "not all of the buffer is on the stream's GPU");
        }
        Ok(Self { room: relay.room(buffer.gpu().map_or(0, |_| buffer.len())), buffer })
    }

    fn download(&self, relay: &mut Relay) -> Result {
        // SAFETY: the program leaves the buffer to us at this point of the stream.
        unsafe { relay.download(&self.room, |range, packed| self.buffer.gather(range, packed)) }
    }

    fn upload(&self, relay: &mut Relay) -> Result {
        // SAFETY: as above.
        unsafe { relay.upload(&self.room, |range, packed| self.buffer.gather(range, packed)) }
    }

    /// It must not outlive `self`.
    fn on_host(&self) -> Result<Buffer> {
        match self.room.len {
            0 => Ok(self.buffer.clone()),
            // SAFETY: the room is this operation's alone.
            len => Ok(unsafe { Buffer::bytes(self.room.start()?, len) }),
        }
    }
}

/// What a request from an enqueued call holds.
#[derive(Clone)]
struct Enqueued {
    /// The thread must not drop the relay, which waits for it.
    relay: Weak<Mutex<Relay>>,
    data: Staged,
    /// Whether it is a receive whose data no wait has taken on yet.
    must_deliver: Arc<AtomicBool>,
}

impl Hooks for Enqueued {
    fn query(&self, status: &mut Status) -> Result {
        let Staged { buffer, room } = &self.data;
        // SAFETY: the request is complete.
        unsafe { room.set_arrived(status.bytes) };
        // Then the program has waited on the host.
        if self.must_deliver.swap(false, Relaxed) {
            buffer.unpack(0, room.arrived());
        }
        Ok(())
    }
}

/// Gives a request that `begin` starts, on the host's view of `buffer`, when the stream gets here.
fn start(
    comm: &Shared<Comm>,
    buffer: Buffer,
    receives: bool,
    begin: impl FnOnce(Buffer, &Comm, Vehicle) -> Result<Request> + Send + 'static,
) -> Result<Request> {
    let (relay, comm) = (relay_of(comm)?, comm.clone());
    let data = Staged::new(&mut relay.lock().unwrap(), buffer)?;
    let request = comm.channel.lock().request(Some(&comm.scope))?;
    let must_deliver = Arc::new(receives.into());
    request.set_hooks(Enqueued { relay: Arc::downgrade(&relay), data: data.clone(), must_deliver });
    request.activate();
    let enqueued = relay.lock().unwrap().enqueue(|relay| {
        if !receives {
            data.download(relay)?;
        }
        relay.after(move || {
            match data.on_host().and_then(|host| begin(host, &comm, Vehicle::Persistent(request))) {
                Ok(_) => wake_other_threads(),
                Err(error) => request.complete(Err(error)),
            }
            Ok(())
        });
        Ok(())
    });
    enqueued.map(|()| request).inspect_err(|_| {
        request.complete(Ok(Status::default()));
        _ = request.free();
    })
}

/// Where a status goes after the call has returned.
struct LateStatus<A: Abi>(Option<*mut A::Status>);

// SAFETY: the program leaves the status to us until the stream has passed the call.
unsafe impl<A: Abi> Send for LateStatus<A> {}

impl<A: Abi> LateStatus<A> {
    fn set(self, status: &Status) {
        // SAFETY: as above.
        StatusOut::<A>(self.0.map(|out| unsafe { &mut *out })).set(status);
    }
}

/// Makes the requests' stream wait for them, and frees them then.
fn finish<'call, A: Abi>(
    requests: impl IntoIterator<Item = (Request, StatusOut<'call, A>)>,
) -> Result {
    let mut waits = Vec::new();
    for (request, mut out) in requests {
        if request.0 == Id::NULL {
            out.set(&Status::default());
            continue;
        }
        let hooks = request.hooks();
        let enqueued =
            hooks.as_ref().and_then(|hooks| (&***hooks as &dyn Any).downcast_ref::<Enqueued>());
        let enqueued =
            enqueued.ok_or_else(|| error!(Request, "the request is not from an enqueued call"))?;
        waits.push((request, LateStatus::<A>(out.0.map(std::ptr::from_mut)), enqueued.clone()));
    }
    let Some(relay) = waits.first().map(|(.., first)| first.relay.clone()) else { return Ok(()) };
    let is_one_stream = waits.iter().all(|(.., one)| one.relay.ptr_eq(&relay));
    ensure!(is_one_stream, Request, "the requests are on different streams");
    let relay =
        relay.upgrade().ok_or_else(|| error!(Request, "the request's stream has been freed"))?;
    relay.lock().unwrap().enqueue(|relay| {
        let mut arrivals = Vec::new();
        for (request, out, Enqueued { data, must_deliver, .. }) in waits {
            // SAFETY: the stream waits for the request here, and then stores what has come.
            unsafe { relay.vacate(&data.room) };
            arrivals.extend(must_deliver.swap(false, Relaxed).then_some(data));
            relay.then(move || {
                let mut status = Status::default();
                let outcome = request.wait(&mut status);
                out.set(&status);
                outcome
            });
        }
        arrivals.iter().try_for_each(|data| data.upload(relay))
    })
}

#[doc(alias = "MPIX_Isend_enqueue")]
pub fn mpix_send_enqueue<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let send =
        Message::new(buffer_in(comm.representation(), buf, count, datatype)?, dest, tag, comm)?;
    let request = start(comm, send.data.clone(), false, move |data, comm, vehicle| {
        Message { data, ..send }.start(&comm.channel, Mode::Standard, vehicle)
    })?;
    let Form::Nonblocking(handle) = form else { return finish([(request, StatusOut::<A>(None))]) };
    handle.set(request.0);
    Ok(())
}

#[doc(alias = "MPIX_Irecv_enqueue")]
pub fn mpix_recv_enqueue<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    form: Ending<A>,
) -> Result {
    let receive =
        Receive::new(buffer_in(comm.representation(), buf, count, datatype)?, source, tag, comm)?;
    let request = start(comm, receive.room.clone(), true, move |room, comm, vehicle| {
        Receive { room, ..receive }.start(&comm.channel, vehicle)
    })?;
    match form {
        Ending::Status(status) => return finish([(request, status)]),
        Ending::Request(handle) => handle.set(request.0),
    }
    Ok(())
}

pub fn mpix_wait_enqueue<A: Abi>(request: HandleOut<A, Request>, status: StatusOut<A>) -> Result {
    finish([(Request(request.current().value.id()), status)]).map(|()| request.set(Id::NULL))
}

pub fn mpix_waitall_enqueue<A: Abi>(
    count: Count,
    mut array_of_requests: Array<Handle<A, Request>>,
    mut array_of_statuses: Statuses<A>,
) -> Result {
    let mut statuses = array_of_statuses.write(count.get()?)?.iter_mut();
    let handles = array_of_requests.write(count.get()?)?;
    finish(handles.iter().map(|handle| (Request(handle.id()), StatusOut::<A>(statuses.next()))))?;
    handles.fill(Id::NULL.into());
    Ok(())
}

pub fn mpix_allreduce_enqueue<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Shared<Comm>,
) -> Result {
    let (count, relay, comm) = (count.get()?, relay_of(comm)?, comm.clone());
    let operands = operands((sendbuf, count), (recvbuf, count), datatype, op, &comm, true)?;
    relay.lock().unwrap().enqueue(|relay| {
        let input = Staged::new(relay, operands.input.clone())?;
        let output = Staged::new(relay, operands.output.clone())?;
        input.download(relay)?;
        // SAFETY: this call is the only one to use them.
        [&input, &output].iter().for_each(|data| unsafe { relay.vacate(&data.room) });
        let result = output.clone();
        relay.then(move || {
            let operands =
                Operands { input: input.on_host()?, output: result.on_host()?, ..operands };
            let streams = comm.streams.as_ref().expect("it has a relay");
            let outcome = streams.for_collectives(&comm).team.run(&Allreduce(operands));
            outcome.map_err(|error| error.on(Some(comm.scope.clone())))?;
            // SAFETY: the result is whole.
            unsafe { result.room.set_arrived(result.room.len) };
            Ok(())
        });
        output.upload(relay)
    })
}
