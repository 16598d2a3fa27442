//! Starting and ending MPI.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::thread::{self, ThreadId};

use super::abi::{Abi, CEnum};
use super::args::{Arg, Handle, Out};
use super::kinds::{Comm, Kind, Object, SELF, WORLD};
use crate::coll::Barrier;
use crate::error::{Error, Result};
use crate::group::Group;
use crate::p2p::Context;
use crate::sync::{Shared, set_threaded};
use crate::{VERSION, c_enum, ensure, error, job, os, settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

c_enum!(ThreadLevel {
    Single = MPI_THREAD_SINGLE,
    Funneled = MPI_THREAD_FUNNELED,
    Serialized = MPI_THREAD_SERIALIZED,
    Multiple = MPI_THREAD_MULTIPLE,
});

const UNSTARTED: u8 = 0;
const STARTING: u8 = 1;
const RUNNING: u8 = 2;
const FINALIZED: u8 = 3;

static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
static THREADS: OnceLock<(ThreadLevel, ThreadId)> = OnceLock::new();

#[inline(always)]
pub fn running() -> Result {
    #[cold]
    fn not_running(phase: u8) -> Error {
        error!(
            Other,
            "called {}",
            if phase == FINALIZED { "after MPI_Finalize" } else { "before MPI_Init" }
        )
    }
    match PHASE.load(Acquire) {
        RUNNING => Ok(()),
        phase => Err(not_running(phase)),
    }
}

pub fn init<A: Abi>(_argc: *mut c_int, _argv: *mut *mut *mut c_char) -> Result {
    start::<A>(ThreadLevel::Single)
}

pub fn init_thread<A: Abi>(
    _argc: *mut c_int,
    _argv: *mut *mut *mut c_char,
    required: Arg<c_int>,
    provided: Out<c_int>,
) -> Result {
    let level = ThreadLevel::from_c::<A>(required.value);
    start::<A>(
        level.ok_or_else(|| {
            error!(Arg, "required is {}, which is no thread level", required.value)
        })?,
    )?;
    provided.set(required.value);
    Ok(())
}

fn start<A: Abi>(level: ThreadLevel) -> Result {
    let first = PHASE.compare_exchange(UNSTARTED, STARTING, AcqRel, Acquire).is_ok();
    ensure!(first, Other, "MPI has been initialized before");
    // SAFETY: below this level, the program keeps its threads from calling MPI at the same time.
    unsafe { set_threaded(level == ThreadLevel::Multiple) };
    THREADS.get_or_init(|| (level, thread::current().id()));
    let node = job::join()?;
    super::kinds::define_types_and_ops();
    for (id, context, first, size) in
        [(WORLD, Context::WORLD, 0, node.processes()), (SELF, Context::SELF, node.me, 1)]
    {
        let group = Shared::new(Group::range(first, size, node.me));
        let comm = Comm::new(context, group, None, None);
        *comm.name.lock() = Comm::PREDEFINED[id.index() - 1].into();
        Comm::define(id, Shared::new(comm));
    }
    if node.me == 0 && settings::VERBOSE.value()? > 0 {
        let (library, abi) = (os::library::path(), A::NAME);
        eprintln!(
            "cohort: version {VERSION}, library {}, ABI {abi}, transports: shared memory",
            library.display()
        );
    }
    PHASE.store(RUNNING, Release);
    Ok(())
}

pub fn finalize() -> Result {
    let predefined = |id| Comm::table().get(id).expect("MPI is running");
    // Libraries clean up in these callbacks, while every call still works.
    let [ours, all] = [SELF, WORLD].map(|id| predefined(id).attributes.clear(id));
    // Until all have arrived, a rank may still need us to finish or cancel a message.
    let outcome = predefined(WORLD).team.run(&Barrier);
    PHASE.store(FINALIZED, Release);
    ours.and(all).and(outcome).and(job::leave())
}

pub fn initialized(flag: Out<c_int>) -> Result {
    flag.set(PHASE.load(Acquire) >= RUNNING);
    Ok(())
}

pub fn finalized(flag: Out<c_int>) -> Result {
    flag.set(PHASE.load(Acquire) == FINALIZED);
    Ok(())
}

pub fn query_thread<A: Abi>(provided: Out<c_int>) -> Result {
    provided.set(THREADS.wait().0.to_c::<A>());
    Ok(())
}

pub fn is_thread_main(flag: Out<c_int>) -> Result {
    flag.set(THREADS.wait().1 == thread::current().id());
    Ok(())
}

/// Ends every process, whatever the communicator, as the standard allows.
pub fn abort<A: Abi>(_comm: Handle<A, Comm>, errorcode: c_int) -> Result {
    let who = job::rank().map_or("a process".into(), |rank| format!("rank {rank}"));
    job::abort(errorcode, &format!("{who} called MPI_Abort with code {errorcode}"))
}
