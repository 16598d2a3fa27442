//! Starting, cancelling and freeing requests.

use crate::api::abi::Abi;
use crate::api::args::{Arg, Array, Count, Handle, HandleArg, HandleOut};
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::{Request, poll_once};

#[inline(always)]
pub(super) fn live<A: Abi>(Arg { value, name }: HandleArg<A, Request>) -> Result<Request> {
    Some(Request(value.id()))
        .filter(|request| request.state().is_some())
        .ok_or_else(|| value.refused(name))
}

#[inline(always)]
fn start_one<A: Abi>(handle: HandleArg<A, Request>) -> Result {
    Request(handle.value.id()).start().map_err(|error| live(handle).err().unwrap_or(error))
}

pub fn start<A: Abi>(request: HandleOut<A, Request>) -> Result {
    start_one(request.current())
}

pub fn startall<A: Abi>(count: Count, requests: Array<Handle<A, Request>>) -> Result {
    requests
        .read(count.get()?)?
        .iter()
        .try_for_each(|&value| start_one(Arg { value, name: requests.name }))
}

pub fn cancel<A: Abi>(request: HandleOut<A, Request>) -> Result {
    let asked = live(request.current())?.cancel();
    // A send to this very rank is answered now, so that the next test finds it cancelled.
    poll_once();
    asked
}

pub fn request_free<A: Abi>(request: HandleOut<A, Request>) -> Result {
    let freed = live(request.current())?.free();
    request.set(Id::NULL);
    freed
}
