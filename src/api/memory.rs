//! Memory that the program asks MPI for.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use super::args::{Address, Out};
use super::kinds::Info;
use crate::error::Result;
use crate::sync::Shared;
use crate::{ensure, error};

const CACHE_LINE: usize = 64;
const ALIGNMENT_KEY: &str = "mpi_minimum_memory_alignment";

static ALLOCATIONS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

pub(super) fn alignment(info: Option<&Shared<Info>>) -> Result<usize> {
    let Some(hint) = info.and_then(|info| info.hint(ALIGNMENT_KEY)) else { return Ok(CACHE_LINE) };
    match hint.parse::<usize>() {
        Ok(asked) if asked.count_ones() <= 1 => Ok(asked.max(CACHE_LINE)),
        _ => Err(error!(InfoValue, "info's {ALIGNMENT_KEY} is '{hint}', not a power of two")),
    }
}

pub fn alloc_mem(size: i64, info: Option<&Shared<Info>>, baseptr: Out<*mut c_void>) -> Result {
    ensure!(size >= 0, Arg, "size is {size}, which is negative");
    let refused = || error!(NoMem, "size is {size}, which is more than the system gives");
    let layout =
        Layout::from_size_align(size.max(1) as usize, alignment(info)?).map_err(|_| refused())?;
    // SAFETY: the size is not zero.
    let base = unsafe { alloc::alloc(layout) };
    if base.is_null() {
        return Err(refused());
    }
    ALLOCATIONS.lock().unwrap().insert(base.addr(), layout);
    baseptr.set(base.cast());
    Ok(())
}

pub fn free_mem(base: Address) -> Result {
    let base = base.pointer;
    let Some(layout) = ALLOCATIONS.lock().unwrap().remove(&base.addr()) else {
        ensure!(base.is_null(), Base, "base is {base:?}, which is no live result of MPI_Alloc_mem");
        return Ok(());
    };
    // SAFETY: it was allocated with this layout, and has not been freed since.
    unsafe { alloc::dealloc(base, layout) };
    Ok(())
}
