//! Views.

use std::ffi::CStr;

use super::{file_set_info, in_bytes};
use crate::api::abi::Abi;
use crate::api::args::{HandleOut, Out, TextOut, TypeArg};
use crate::api::datatype::decode::handle_for;
use crate::api::datatype::scaling::in_file;
use crate::api::info::Hints;
use crate::api::kinds::{Datatype, File};
use crate::constant;
use crate::error::Result;
use crate::io::{Datarep, View, ViewType};
use crate::sync::Shared;

pub fn file_set_view<A: Abi>(
    fh: &Shared<File>,
    disp: i64,
    etype: TypeArg<A>,
    filetype: TypeArg<A>,
    datarep: &CStr,
    info: Hints,
) -> Result {
    let current = fh.mode.sequential && disp == constant!(A, MPI_DISPLACEMENT_CURRENT as i64);
    let view = Datarep::named(datarep.to_bytes()).and_then(|datarep| {
        let lay_out = |given: &Shared<_>| {
            in_file::<A>(given, datarep).map(|in_file| ViewType { given: given.clone(), in_file })
        };
        let (etype, filetype) = (lay_out(etype.committed()?)?, lay_out(filetype.committed()?)?);
        let displacement = if current { 0 } else { in_bytes(disp, "disp")? };
        View::new(displacement, etype, filetype, datarep, fh.mode.write)
    });
    fh.set_view(view, current)?;
    file_set_info(fh, info)
}

pub fn file_get_view<A: Abi>(
    fh: &Shared<File>,
    disp: Out<i64>,
    etype: HandleOut<A, Datatype>,
    filetype: HandleOut<A, Datatype>,
    mut datarep: TextOut,
) -> Result {
    let view = fh.view();
    disp.set(view.displacement as i64);
    etype.set(handle_for(&view.etype)?);
    filetype.set(handle_for(&view.filetype)?);
    datarep.set(view.datarep.name(), constant!(A, MPI_MAX_DATAREP_STRING as usize)).map(drop)
}

pub fn file_get_type_extent<A: Abi>(
    fh: &Shared<File>,
    datatype: &Shared<Datatype>,
    extent: Out<i64>,
) -> Result {
    let laid_out = in_file::<A>(&datatype.datatype, fh.view().datarep)?;
    extent.set(laid_out.extent() as i64);
    Ok(())
}
