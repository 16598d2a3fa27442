//! Reduction operations, and applying one locally.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::{Arc, OnceLock};

use super::abi::Abi;
use super::args::{
    Address, Callback, Count, Destructor, ExtraState, Handle, HandleOut, Out, TypeArg,
};
use super::kinds::{Datatype, Op};
use crate::ensure;
use crate::error::Result;
use crate::reduce::Reducer;
use crate::sync::Shared;

type Function<A, Len> =
    unsafe extern "C" fn(*const u8, *mut u8, *mut Len, *mut Handle<A, Datatype>);
/// What MPICH 4.0's C++ library calls the program's function through.
type Proxy<A> =
    unsafe extern "C" fn(*const u8, *mut u8, c_int, Handle<A, Datatype>, Function<A, c_int>);
type FunctionWithState<A> =
    unsafe extern "C" fn(*const u8, *mut u8, i64, Handle<A, Datatype>, *mut c_void);

pub fn op_create<A: Abi>(
    user_fn: Callback<Function<A, c_int>>,
    commute: bool,
    op: HandleOut<A, Op>,
) -> Result {
    let function = user_fn.required()?;
    // SAFETY: the program gave us this function, for such buffers.
    create(op, commute, move |input, inout, len, mut datatype, proxy| unsafe {
        match proxy.map(|address| transmute::<usize, Proxy<A>>(address)) {
            None => function(input, inout, &mut { len }, &mut datatype),
            Some(proxy) => proxy(input, inout, len, datatype, function),
        }
    })
}

pub fn op_create_c<A: Abi>(
    user_fn: Callback<Function<A, i64>>,
    commute: bool,
    op: HandleOut<A, Op>,
) -> Result {
    let function = user_fn.required()?;
    // SAFETY: as above.
    create(op, commute, move |input, inout, len, mut datatype, _| unsafe {
        function(input, inout, &mut len.into(), &mut datatype)
    })
}

pub fn mpix_op_create_x<A: Abi>(
    user_fn_x: Callback<FunctionWithState<A>>,
    destructor_fn: Callback<Destructor>,
    commute: bool,
    extra_state: *mut c_void,
    op: HandleOut<A, Op>,
) -> Result {
    let function = user_fn_x.required()?;
    let state = ExtraState::new(extra_state, destructor_fn);
    // SAFETY: as above.
    create(op, commute, move |input, inout, len, datatype, _| unsafe {
        function(input, inout, len.into(), datatype, state.pointer())
    })
}

/// `function` is also given the address of the proxy, if one has been set.
pub(crate) fn create<A: Abi>(
    op: HandleOut<A, Op>,
    commutative: bool,
    function: impl Fn(*const u8, *mut u8, c_int, Handle<A, Datatype>, Option<usize>)
    + Send
    + Sync
    + 'static,
) -> Result {
    let proxy = Arc::new(OnceLock::new());
    let chosen = proxy.clone();
    let call = Box::new(move |input, inout, len: usize, id| {
        function(input, inout, len as c_int, Handle::from(id), chosen.get().copied())
    });
    op.create(Shared::new(Op::User { commutative, call, proxy }))
}

pub fn op_free<A: Abi>(op: HandleOut<A, Op>) -> Result {
    op.free()
}

pub fn op_commutative(op: &Shared<Op>, commute: Out<c_int>) -> Result {
    commute.set(op.is_commutative());
    Ok(())
}

pub fn reduce_local<A: Abi>(
    inbuf: Address,
    inoutbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
) -> Result {
    let (count, handle, datatype) = (count.get()?, datatype.value.id(), datatype.committed()?);
    let reducer = Reducer::new(op, datatype, handle)?;
    let (input, inout) = (inbuf.buffer(0, count, datatype)?, inoutbuf.buffer(0, count, datatype)?);
    ensure!(
        input.is_empty() || inbuf.pointer != inoutbuf.pointer,
        Buffer,
        "inbuf and inoutbuf are the same"
    );
    reducer.accumulate(&input, &inout);
    Ok(())
}
