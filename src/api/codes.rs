//! Error codes. One that the library returns is its class plus the serial number of its message.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Mutex;

use super::abi::{Abi, lookup};
use crate::constant;
use crate::error::{Class, Error};

const CLASS_BITS: u32 = 8;
/// How many messages are remembered. An older code reads as its class.
const REMEMBERED: usize = 256;

static RECENT: Mutex<VecDeque<(c_int, String)>> = Mutex::new(VecDeque::new());

pub fn class_code<A: Abi>(class: Class) -> c_int {
    let code = lookup(A::CONSTANTS, Class::NAMES[class as usize]);
    code.map_or(constant!(A, MPI_ERR_ARG), |code| code as c_int)
}

/// The class of a code that the library may have returned.
pub fn class_of<A: Abi>(code: c_int) -> Option<Class> {
    let ours = (0..constant!(A, MPI_ERR_LASTCODE)).contains(&code);
    Class::ALL
        .iter()
        .copied()
        .find(|&class| ours && class_code::<A>(class) == code % (1 << CLASS_BITS))
}

pub fn message_of(code: c_int) -> Option<String> {
    RECENT.lock().unwrap().iter().rfind(|entry| entry.0 == code).map(|entry| entry.1.clone())
}

/// Gives `error` a code, under which `message` is remembered.
pub fn issue<A: Abi>(error: &Error, message: String) -> c_int {
    if let Some(code) = error.user_code() {
        return code;
    }
    let class = class_code::<A>(error.class());
    // Programs compare with this one, and do not ask for its class.
    if error.class() == Class::InStatus {
        return class;
    }
    let mut recent = RECENT.lock().unwrap();
    let serials = constant!(A, MPI_ERR_LASTCODE) >> CLASS_BITS;
    let last = recent.back().map_or(0, |entry| entry.0 >> CLASS_BITS);
    // Open MPI's header leaves no room for serial numbers: a class has its latest message.
    let serial = if serials == 0 { 0 } else { last % (serials - 1) + 1 };
    if recent.len() == REMEMBERED {
        recent.pop_front();
    }
    recent.push_back((serial << CLASS_BITS | class, message));
    serial << CLASS_BITS | class
}
