//! Control variables: the settings table. A handle is a variable's index plus one.

use std::ffi::{CStr, c_int, c_void};

use super::{
    Answer, Fault, Place, entry, give, index_of, initialized, put, put_common, put_text, read_wide,
    wide_type,
};
use crate::api::abi::Abi;
use crate::api::args::{Array, Handle, TextOut};
use crate::api::kinds::Datatype;
use crate::api::startup;
use crate::constant;
use crate::error::Result;
use crate::settings::{ALL, Setting};

pub fn t_cvar_get_num(num_cvar: Place) -> Answer {
    give(num_cvar, ALL.len() as c_int)
}

pub fn t_cvar_get_index(name: Result<&CStr>, cvar_index: Place) -> Answer {
    give(cvar_index, index_of(ALL, name, |setting, name| setting.name == name)?)
}

pub fn t_cvar_get_info<A: Abi>(
    cvar_index: c_int,
    name: TextOut,
    name_len: Place,
    verbosity: Place,
    datatype: Place<Handle<A, Datatype>>,
    enumtype: Place<usize>,
    desc: TextOut,
    desc_len: Place,
    bind: Place,
    scope: Place,
) -> Answer {
    let setting = entry(ALL, cvar_index)?;
    put_text(name, name_len, setting.name);
    put_text(desc, desc_len, setting.description);
    put_common::<A>(verbosity, bind);
    put(datatype, wide_type());
    put(enumtype, constant!(A, MPI_T_ENUM_NULL as usize));
    let [open, fixed] = [constant!(A, MPI_T_SCOPE_ALL_EQ), constant!(A, MPI_T_SCOPE_READONLY)];
    put(scope, if startup::has_started() { fixed } else { open });
    Ok(())
}

pub fn t_cvar_handle_alloc(
    cvar_index: c_int,
    _obj_handle: *mut c_void,
    handle: Place<usize>,
    count: Place,
) -> Answer {
    entry(ALL, cvar_index)?;
    put(count, 1);
    give(handle, cvar_index as usize + 1)
}

fn setting(handle: usize) -> Answer<&'static Setting> {
    initialized()?;
    ALL.get(handle.wrapping_sub(1)).copied().ok_or(Fault::InvalidHandle)
}

pub fn t_cvar_handle_free<A: Abi>(handle: Place<usize>) -> Answer {
    setting(handle.as_ref().ok_or(Fault::Invalid)?.get())?;
    give(handle, constant!(A, MPI_T_CVAR_HANDLE_NULL as usize))
}

pub fn t_cvar_read(handle: usize, mut buf: Array<u8>) -> Answer {
    let value = setting(handle)?.value()?.to_ne_bytes();
    buf.write(value.len())?.copy_from_slice(&value);
    Ok(())
}

/// The engine reads its settings once, when it starts.
pub fn t_cvar_write(handle: usize, buf: Array<u8>) -> Answer {
    let (setting, value) = (setting(handle)?, read_wide(buf)?);
    if startup::has_started() {
        return Err(Fault::SetNever);
    }
    setting.spelling(value).ok_or(Fault::Invalid)?;
    *setting.written.lock().unwrap() = Some(value);
    Ok(())
}
