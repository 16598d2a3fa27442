//! Clocks, versions and the processor's name.

use std::ffi::c_int;

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use super::abi::Abi;
use super::args::{Out, TextOut};
use super::entry::Plain;
use crate::error::Result;
use crate::{VERSION, constant};

fn seconds(time: Timespec) -> Plain<f64> {
    Plain(time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9)
}

pub fn wtime() -> Plain<f64> {
    seconds(clock_gettime(ClockId::Monotonic))
}

pub fn wtick() -> Plain<f64> {
    seconds(clock_getres(ClockId::Monotonic))
}

pub fn get_processor_name<A: Abi>(mut name: TextOut, resultlen: Out<c_int>) -> Result {
    let capacity = constant!(A, MPI_MAX_PROCESSOR_NAME as usize);
    resultlen.set(name.set(rustix::system::uname().nodename().to_bytes(), capacity)? as c_int);
    Ok(())
}

pub fn get_version<A: Abi>(version: Out<c_int>, subversion: Out<c_int>) -> Result {
    version.set(constant!(A, MPI_VERSION));
    subversion.set(constant!(A, MPI_SUBVERSION));
    Ok(())
}

pub fn get_library_version<A: Abi>(mut version: TextOut, resultlen: Out<c_int>) -> Result {
    let text = format!("Cohort {VERSION}, {} ABI", A::NAME);
    let capacity = constant!(A, MPI_MAX_LIBRARY_VERSION_STRING as usize);
    resultlen.set(version.set(text.as_bytes(), capacity)? as c_int);
    Ok(())
}

/// It is there for profilers to replace.
pub fn pcontrol(_level: c_int) -> Result {
    Ok(())
}
