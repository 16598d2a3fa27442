//! Data representations that the program defines.

use std::ffi::{CStr, c_int, c_void};

use crate::api::abi::Abi;
use crate::api::args::{Callback, Handle};
use crate::api::datatype::decode::handle_for;
use crate::api::datatype::matching::parameterized_handle;
use crate::api::kinds::{self, Object};
use crate::datatype::Datatype;
use crate::error::Result;
use crate::io::{Conversion, Registered};
use crate::sync::Shared;
use crate::{constant, ensure, error};

type Type<A> = Handle<A, kinds::Datatype>;
type ConversionFunction<A, Count> =
    unsafe extern "C" fn(*mut u8, Type<A>, Count, *mut u8, i64, *mut c_void) -> c_int;
type ExtentFunction<A> = unsafe extern "C" fn(Type<A>, *mut i64, *mut c_void) -> c_int;

/// The program may have freed its own handle, so a callback gets one for as long as it runs.
fn call_with<A: Abi>(datatype: &Shared<Datatype>, call: impl FnOnce(Type<A>) -> c_int) -> Result {
    let id = handle_for(datatype)?;
    let code = call(id.into());
    if !id.is_predefined() && parameterized_handle(datatype).is_none() {
        kinds::Datatype::table().remove(id);
    }
    ensure!(code == 0, Conversion, "a callback of the datarep returned {code}");
    Ok(())
}

/// `call` takes the user's buffer, its type, the count, the file's buffer and the position.
pub(crate) fn conversion<A: Abi, Count: TryFrom<usize>>(
    call: impl Fn(*mut u8, Type<A>, Count, *mut u8, i64) -> c_int + Send + Sync + 'static,
) -> Conversion {
    Box::new(move |buffer, elements, file| {
        let count = Count::try_from(elements.len()).map_err(|_| {
            error!(ValueTooLarge, "one item has too many elements: use MPI_Register_datarep_c")
        })?;
        call_with(buffer.datatype(), |datatype| {
            call(buffer.base(), datatype, count, file.as_mut_ptr(), elements.start as i64)
        })
    })
}

pub(crate) fn register<A: Abi>(
    datarep: &CStr,
    [read, write]: [Option<Conversion>; 2],
    measure: impl Fn(Type<A>, &mut i64) -> c_int + Send + Sync + 'static,
) -> Result {
    let (name, longest) = (datarep.to_bytes(), constant!(A, MPI_MAX_DATAREP_STRING as usize) - 1);
    ensure!((1..=longest).contains(&name.len()), Arg, "datarep must have 1 to {longest} bytes");
    let extent = Box::new(move |datatype: &Shared<Datatype>| {
        let mut extent = 0;
        call_with(datatype, |datatype| measure(datatype, &mut extent))?;
        ensure!(extent > 0, Conversion, "the datarep's extent callback gave {extent}");
        Ok(extent as usize)
    });
    Registered { name: name.into(), read, write, extent }.register()
}

fn register_in_c<A: Abi, Count: TryFrom<usize> + 'static>(
    datarep: &CStr,
    conversions: [Callback<ConversionFunction<A, Count>>; 2],
    extent_function: Callback<ExtentFunction<A>>,
    extra_state: *mut c_void,
) -> Result {
    let (function, address) = (extent_function.required()?, extra_state.expose_provenance());
    let state = move || std::ptr::with_exposed_provenance_mut(address);
    let conversions = conversions.map(|callback| {
        let function = callback.function?;
        // SAFETY: the program gave us this function and its state, and both buffers hold the elements.
        Some(conversion(move |user, datatype, count, file, position| unsafe {
            function(user, datatype, count, file, position, state())
        }))
    });
    // SAFETY: the program gave us this function and its state.
    register(datarep, conversions, move |datatype, extent| unsafe {
        function(datatype, extent, state())
    })
}

pub fn register_datarep<A: Abi>(
    datarep: &CStr,
    read_fn: Callback<ConversionFunction<A, c_int>>,
    write_fn: Callback<ConversionFunction<A, c_int>>,
    extent_fn: Callback<ExtentFunction<A>>,
    extra_state: *mut c_void,
) -> Result {
    register_in_c(datarep, [read_fn, write_fn], extent_fn, extra_state)
}

pub fn register_datarep_c<A: Abi>(
    datarep: &CStr,
    read_fn: Callback<ConversionFunction<A, i64>>,
    write_fn: Callback<ConversionFunction<A, i64>>,
    extent_fn: Callback<ExtentFunction<A>>,
    extra_state: *mut c_void,
) -> Result {
    register_in_c(datarep, [read_fn, write_fn], extent_fn, extra_state)
}
