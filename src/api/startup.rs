//! Starting and ending MPI.

use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};

use super::abi::{Abi, CEnum};
use super::args::{Handle, Out};
use super::extensions::asynchronous;
use super::kinds::{Comm, Kind, Object, SELF, WORLD};
use crate::error::{Error, Result};
use crate::group::Group;
use crate::p2p::{Context, node, statistics, wait_until};
use crate::sync::{Shared, set_threaded, threaded};
use crate::{VERSION, c_enum, coll, cuda, ensure, error, job, os, settings, transport};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// Where the program is between `MPI_Init` and `MPI_Finalize`. Sessions do not change it.
static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
/// The live sessions, and one more while `PHASE` is `RUNNING`.
static USERS: AtomicUsize = AtomicUsize::new(0);
static MAIN_THREAD: OnceLock<(ThreadLevel, ThreadId)> = OnceLock::new();
/// The engine's thread level, once it has started. It starts once, and serves until the exit.
static ENGINE: Mutex<Option<ThreadLevel>> = Mutex::new(None);
/// The process that has opened a session, which a forked child is not.
static SESSION_HOLDER: OnceLock<u32> = OnceLock::new();
/// Whether `MPI_Finalize` has told the launcher that we are done.
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn is_running() -> bool {
    USERS.load(Acquire) > 0
}

#[inline(always)]
pub fn running() -> Result {
    #[cold]
    fn not_running() -> Error {
        match (PHASE.load(Acquire), SESSION_HOLDER.get()) {
            (FINALIZED, _) => error!(Other, "called after MPI_Finalize"),
            (_, Some(_)) => error!(Other, "called after the last MPI_Session_finalize"),
            _ => error!(Other, "called before MPI_Init"),
        }
    }
    if is_running() { Ok(()) } else { Err(not_running()) }
}

pub fn init<A: Abi>(_argc: *mut c_int, _argv: *mut *mut *mut c_char) -> Result {
    start_world(ThreadLevel::Single, A::NAME).map(drop)
}

pub fn init_thread<A: Abi>(
    _argc: *mut c_int,
    _argv: *mut *mut *mut c_char,
    required: c_int,
    provided: Out<c_int>,
) -> Result {
    let level = ThreadLevel::from_c::<A>(required)
        .ok_or_else(|| error!(Arg, "required is {required}, which is no thread level"))?;
    provided.set(start_world(level, A::NAME)?.to_c::<A>());
    Ok(())
}

pub(crate) fn world_group() -> Group {
    Group::range(0, transport::job_size(), node().me)
}

pub(crate) fn own_group() -> Group {
    Group::range(node().me, 1, node().me)
}

pub(crate) fn has_started() -> bool {
    ENGINE.lock().unwrap().is_some()
}

/// Adds a user, and returns the thread level that it gets.
fn join(wanted: ThreadLevel, abi: &str) -> Result<ThreadLevel> {
    let mut engine = ENGINE.lock().unwrap();
    let level = match *engine {
        None => {
            // SAFETY: below this level, the program keeps its threads from calling MPI at once.
            unsafe { set_threaded(wanted == ThreadLevel::Multiple) };
            start_engine(abi)?;
            wanted
        }
        // Locks can come on only while no other thread may be inside a call.
        Some(level) if level == ThreadLevel::Single || USERS.load(Acquire) == 0 => {
            // SAFETY: this never turns them off.
            unsafe { set_threaded(threaded() || wanted == ThreadLevel::Multiple) };
            level.max(wanted)
        }
        Some(level) => level.max(wanted.min(ThreadLevel::Serialized)),
    };
    *engine = Some(level);
    USERS.fetch_add(1, AcqRel);
    Ok(level.min(wanted))
}

fn start_engine(abi: &str) -> Result {
    let node = job::join()?;
    super::kinds::define_types_and_ops();
    cuda::watch();
    super::hang::start()?;
    super::dynamic::meet_parent()?;
    if node.me == 0 && settings::VERBOSE.value()? > 0 {
        let library = os::library::path();
        crate::notice!(
            "version {VERSION}, library {}, ABI {abi}, transports: {}",
            library.display(),
            job::transports()?
        );
    }
    Ok(())
}

fn start_world(wanted: ThreadLevel, abi: &str) -> Result<ThreadLevel> {
    let first = PHASE.compare_exchange(UNSTARTED, STARTING, AcqRel, Acquire).is_ok();
    ensure!(first, Other, "MPI has been initialized before");
    let level = join(wanted, abi)?;
    MAIN_THREAD.get_or_init(|| (level, thread::current().id()));
    for (id, context, group) in
        [(WORLD, Context::WORLD, world_group()), (SELF, Context::SELF, own_group())]
    {
        let comm = Comm::new(context, Shared::new(group), None, None);
        *comm.name.lock() = Comm::PREDEFINED[id.index() - 1].into();
        Comm::define(id, Shared::new(comm));
    }
    PHASE.store(RUNNING, Release);
    Ok(level)
}

/// Another session may always follow, and a launcher hears our farewell only once: so at the exit.
pub(crate) fn join_as_session(wanted: ThreadLevel, abi: &str) -> Result<ThreadLevel> {
    extern "C" fn leave_job() {
        if SESSION_HOLDER.get() == Some(&std::process::id()) && USERS.load(Acquire) == 0 {
            let _ = job::leave();
        }
    }
    let level = join(wanted, abi)?;
    if !HAS_LEFT.load(Acquire) && SESSION_HOLDER.set(std::process::id()).is_ok() {
        // SAFETY: the function needs nothing that ends before it runs.
        unsafe { libc::atexit(leave_job) };
    }
    Ok(level)
}

/// The process may exit next, so the last user sees its messages off.
pub(crate) fn leave_as_session() {
    if USERS.load(Acquire) == 1 {
        cuda::finish_streams();
        asynchronous::finish_all();
        wait_until(None, || (!statistics::is_sending()).then_some(()));
    }
    USERS.fetch_sub(1, AcqRel);
}

fn main_thread() -> Result<&'static (ThreadLevel, ThreadId)> {
    MAIN_THREAD.get().ok_or_else(|| error!(Other, "called before MPI_Init"))
}

pub fn finalize() -> Result {
    main_thread()?;
    ensure!(PHASE.load(Acquire) == RUNNING, Other, "called after MPI_Finalize");
    let predefined = |id| Comm::table().get(id).expect("MPI is running");
    // Libraries clean up in these callbacks, while every call still works.
    let [ours, all] = [SELF, WORLD].map(|id| predefined(id).attributes.clear(id));
    cuda::finish_streams();
    asynchronous::finish_all();
    // Until all have arrived, a rank may still need us to finish or cancel a message.
    let outcome = ours.and(all).and(coll::finalize(&predefined(WORLD).team));
    PHASE.store(FINALIZED, Release);
    USERS.fetch_sub(1, AcqRel);
    if SESSION_HOLDER.get().is_some() {
        return outcome;
    }
    HAS_LEFT.store(true, Release);
    outcome.and(job::leave())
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
    provided.set(main_thread()?.0.to_c::<A>());
    Ok(())
}

pub fn is_thread_main(flag: Out<c_int>) -> Result {
    flag.set(main_thread()?.1 == thread::current().id());
    Ok(())
}

/// Ends every process, whatever the communicator, as the standard allows.
pub fn abort<A: Abi>(_comm: Handle<A, Comm>, errorcode: c_int) -> Result {
    let who = job::rank().map_or("a process".into(), |rank| format!("rank {rank}"));
    job::abort(errorcode, &format!("{who} called MPI_Abort with code {errorcode}"))
}
