//! Performance variables. Each is worked out when it is read, so none costs a message anything.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{
    Answer, Fault, Place, entry, give, index_of, initialized, put, put_common, put_text, read_wide,
    wide_type,
};
use crate::api::abi::{Abi, CEnum};
use crate::api::args::{Array, Handle, TextOut};
use crate::api::kinds::Datatype;
use crate::api::startup;
use crate::error::Result;
use crate::p2p::{node, statistics};
use crate::{c_enum, constant};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// An `int` that indexes [`WAYS_OF_WAITING`].
    State,
    Level,
    /// The only class that is started, stopped and written.
    Counter,
}

c_enum!(Class {
    State = MPI_T_PVAR_CLASS_STATE,
    Level = MPI_T_PVAR_CLASS_LEVEL,
    Counter = MPI_T_PVAR_CLASS_COUNTER,
});

pub(super) struct Variable {
    name: &'static str,
    class: Class,
    description: &'static str,
    read: fn() -> u64,
}

macro_rules! variables {
    ($($class:ident $read:ident $description:literal)*) => {
        &[$(Variable {
            name: stringify!($read),
            class: Class::$class,
            description: $description,
            read: $read,
        }),*]
    };
}

pub(super) const VARIABLES: &[Variable] = {
    use statistics::*;
    variables! {
        Level posted_receives "Receives that no message has matched yet."
        Level unexpected_messages "Messages that have come before their receives."
        Level unexpected_bytes "The memory that unexpected messages take."
        Counter messages_sent "Messages sent, the library's own among them."
        Counter messages_received "Messages that have come, the library's own among them."
        State waiting "Whether a wait starts by spinning, or yields since ranks outnumber CPUs."
    }
};

const WAYS_OF_WAITING: [&str; 2] = ["spinning", "yielding"];
const WAYS_HANDLE: usize = 1;

fn waiting() -> u64 {
    (startup::has_started() && node().is_crowded()).into()
}

fn ways(enumtype: usize) -> Answer<&'static [&'static str]> {
    initialized()?;
    if enumtype == WAYS_HANDLE { Ok(&WAYS_OF_WAITING) } else { Err(Fault::InvalidHandle) }
}

pub fn t_enum_get_info(enumtype: usize, num: Place, name: TextOut, name_len: Place) -> Answer {
    put(num, ways(enumtype)?.len() as c_int);
    put_text(name, name_len, "ways_of_waiting");
    Ok(())
}

pub fn t_enum_get_item(
    enumtype: usize,
    index: c_int,
    value: Place,
    name: TextOut,
    name_len: Place,
) -> Answer {
    put_text(name, name_len, entry(ways(enumtype)?, index)?);
    put(value, index);
    Ok(())
}

pub fn t_pvar_get_num(num_pvar: Place) -> Answer {
    give(num_pvar, VARIABLES.len() as c_int)
}

pub fn t_pvar_get_index<A: Abi>(
    name: Result<&CStr>,
    var_class: c_int,
    pvar_index: Place,
) -> Answer {
    let is_it = |it: &Variable, name: &str| it.name == name && it.class.to_c::<A>() == var_class;
    give(pvar_index, index_of(VARIABLES, name, is_it)?)
}

pub fn t_pvar_get_info<A: Abi>(
    pvar_index: c_int,
    name: TextOut,
    name_len: Place,
    verbosity: Place,
    var_class: Place,
    datatype: Place<Handle<A, Datatype>>,
    enumtype: Place<usize>,
    desc: TextOut,
    desc_len: Place,
    bind: Place,
    readonly: Place,
    continuous: Place,
    atomic: Place,
) -> Answer {
    let variable = entry(VARIABLES, pvar_index)?;
    let (is_state, is_counter) = (variable.class == Class::State, variable.class == Class::Counter);
    put_text(name, name_len, variable.name);
    put_text(desc, desc_len, variable.description);
    put_common::<A>(verbosity, bind);
    put(var_class, variable.class.to_c::<A>());
    put(datatype, if is_state { Handle::from_int(constant!(A, MPI_INT)) } else { wide_type() });
    put(enumtype, if is_state { WAYS_HANDLE } else { constant!(A, MPI_T_ENUM_NULL as usize) });
    put(readonly, !is_counter);
    put(continuous, !is_counter);
    put(atomic, is_counter);
    Ok(())
}

/// What a handle leads to.
struct Meter {
    variable: &'static Variable,
    /// A counter's value when it was last brought up to date, and the variable's own value then.
    counted: u64,
    seen: u64,
    running: bool,
}

impl Meter {
    fn update(&mut self) -> &mut Self {
        let now = (self.variable.read)();
        if self.running {
            self.counted = self.counted.wrapping_add(now - self.seen);
        }
        self.seen = now;
        self
    }

    fn is_counter(&self) -> bool {
        self.variable.class == Class::Counter
    }

    fn store(&self, mut buf: Array<u8>) -> Answer {
        let bytes: &[u8] = match self.variable.class {
            Class::State => &(self.seen as c_int).to_ne_bytes(),
            Class::Level => &self.seen.to_ne_bytes(),
            Class::Counter => &self.counted.to_ne_bytes(),
        };
        buf.write(bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }
}

type Meters = BTreeMap<usize, Meter>;

static SESSIONS: Mutex<BTreeMap<usize, Meters>> = Mutex::new(BTreeMap::new());

/// No handle is used twice. The standard ABI gives 0 and 1 meanings of their own.
fn fresh_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(2);
    NEXT.fetch_add(1, Relaxed)
}

pub(super) fn free_sessions() {
    SESSIONS.lock().unwrap().clear();
}

fn in_session(session: usize, act: impl FnOnce(&mut Meters) -> Answer) -> Answer {
    initialized()?;
    act(SESSIONS.lock().unwrap().get_mut(&session).ok_or(Fault::InvalidSession)?)
}

fn on_meter(session: usize, handle: usize, act: impl FnOnce(&mut Meter) -> Answer) -> Answer {
    in_session(session, |meters| act(meters.get_mut(&handle).ok_or(Fault::InvalidHandle)?.update()))
}

/// Changes one counter, or with `MPI_T_PVAR_ALL_HANDLES` every counter of the session.
fn change<A: Abi>(session: usize, handle: usize, refusal: Fault, act: fn(&mut Meter)) -> Answer {
    if handle != A::all_pvar_handles() {
        return on_meter(session, handle, |meter| {
            meter.is_counter().then(|| act(meter)).ok_or(refusal)
        });
    }
    in_session(session, |meters| {
        meters
            .values_mut()
            .filter(|meter| meter.is_counter())
            .for_each(|meter| act(meter.update()));
        Ok(())
    })
}

pub fn t_pvar_session_create(pe_session: Place<usize>) -> Answer {
    let session = fresh_handle();
    give(pe_session, session)?;
    SESSIONS.lock().unwrap().insert(session, Meters::new());
    Ok(())
}

pub fn t_pvar_session_free<A: Abi>(pe_session: Place<usize>) -> Answer {
    initialized()?;
    let session = pe_session.as_ref().ok_or(Fault::Invalid)?.get();
    SESSIONS.lock().unwrap().remove(&session).ok_or(Fault::InvalidSession)?;
    give(pe_session, constant!(A, MPI_T_PVAR_SESSION_NULL as usize))
}

pub fn t_pvar_handle_alloc(
    pe_session: usize,
    pvar_index: c_int,
    _obj_handle: *mut c_void,
    handle: Place<usize>,
    count: Place,
) -> Answer {
    in_session(pe_session, |meters| {
        let (variable, new) = (entry(VARIABLES, pvar_index)?, fresh_handle());
        give(handle, new)?;
        put(count, 1);
        meters.insert(new, Meter { variable, counted: 0, seen: 0, running: false });
        Ok(())
    })
}

pub fn t_pvar_handle_free<A: Abi>(pe_session: usize, handle: Place<usize>) -> Answer {
    in_session(pe_session, |meters| {
        meters.remove(&handle.as_ref().ok_or(Fault::Invalid)?.get()).ok_or(Fault::InvalidHandle)?;
        give(handle, constant!(A, MPI_T_PVAR_HANDLE_NULL as usize))
    })
}

pub fn t_pvar_start<A: Abi>(pe_session: usize, handle: usize) -> Answer {
    change::<A>(pe_session, handle, Fault::NoStartStop, |meter| meter.running = true)
}

pub fn t_pvar_stop<A: Abi>(pe_session: usize, handle: usize) -> Answer {
    change::<A>(pe_session, handle, Fault::NoStartStop, |meter| meter.running = false)
}

pub fn t_pvar_reset<A: Abi>(pe_session: usize, handle: usize) -> Answer {
    change::<A>(pe_session, handle, Fault::NoWrite, |meter| meter.counted = 0)
}

pub fn t_pvar_read(pe_session: usize, handle: usize, buf: Array<u8>) -> Answer {
    on_meter(pe_session, handle, |meter| meter.store(buf))
}

pub fn t_pvar_readreset(pe_session: usize, handle: usize, buf: Array<u8>) -> Answer {
    on_meter(pe_session, handle, |meter| {
        meter.is_counter().then_some(()).ok_or(Fault::NoWrite)?;
        meter.store(buf).map(|()| meter.counted = 0)
    })
}

pub fn t_pvar_write(pe_session: usize, handle: usize, buf: Array<u8>) -> Answer {
    on_meter(pe_session, handle, |meter| {
        meter.is_counter().then_some(()).ok_or(Fault::NoWrite)?;
        meter.counted = read_wide(buf)?;
        Ok(())
    })
}
