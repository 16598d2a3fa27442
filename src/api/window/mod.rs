//! Windows: making and freeing one, and what it says of itself.

pub mod access;
mod hints;
pub mod synchronisation;

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use super::abi::{Abi, CEnum};
use super::args::{Address, Arg, CountOut, HandleOut, Out, Peer, TextOut};
use super::attribute::Annotated;
use super::communicator::CommArg;
use super::info::Hints;
use super::kinds::{Group, Info};
use super::memory::alignment;
use super::session::{MEMORY_KINDS_KEY, memory_kinds};
use crate::attribute::{Attributes, Value};
use crate::error::{Class, Owner, Result, Scope};
use crate::info::Text;
use crate::rma::{Flavor, Offer, Window};
use crate::sync::{Lock, Shared};
use crate::{c_enum, constant, ensure, fail};

/// What a window handle leads to.
pub struct Win {
    pub(super) window: Window,
    pub scope: Shared<Scope>,
    pub(super) name: Lock<Text>,
    hints: Info,
    attributes: Attributes,
    /// The values of predefined attributes, which programs read through pointers.
    size: Value,
    unit: Value,
    flavor: Value,
    model: Value,
}

c_enum!(Flavor {
    Created = MPI_WIN_FLAVOR_CREATE,
    Allocated = MPI_WIN_FLAVOR_ALLOCATE,
    Shared = MPI_WIN_FLAVOR_SHARED,
    Dynamic = MPI_WIN_FLAVOR_DYNAMIC,
});

impl Win {
    fn base(&self) -> *mut c_void {
        self.window.own().address().expect("a rank reaches its own memory").cast()
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn rank(&self, rank: Arg<Peer>) -> Result<Option<usize>> {
        let ranks = self.window.targets().len();
        (rank.value != Peer::Null).then(|| rank.below(ranks, Class::Rank)).transpose()
    }
}

impl Annotated for Win {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined<A: Abi>(&self, name: &str) -> Result<Option<Value>> {
        Ok(Some(match name {
            "MPI_WIN_BASE" => Value::Pointer(self.base().expose_provenance()),
            "MPI_WIN_SIZE" => self.size.clone(),
            "MPI_WIN_DISP_UNIT" => self.unit.clone(),
            "MPI_WIN_CREATE_FLAVOR" => self.flavor.clone(),
            "MPI_WIN_MODEL" => self.model.clone(),
            _ => fail!(Keyval, "{name} is not a key for a window"),
        }))
    }
}

fn offer(flavor: Flavor, base: *mut u8, size: i64, unit: i64, info: Hints) -> Result<Offer> {
    ensure!(size >= 0, Size, "size is {size}, which is negative");
    ensure!(unit > 0, Disp, "disp_unit is {unit}, which is not positive");
    let lacks_memory = flavor == Flavor::Created && base.is_null() && size > 0;
    ensure!(!lacks_memory, Arg, "base is a null pointer");
    Ok(Offer {
        base: base.expose_provenance(),
        size: size as usize,
        unit: unit as usize,
        alignment: if flavor.is_mapped() { alignment(info)? } else { 1 },
        may_stand_apart: hints::may_stand_apart(info),
    })
}

/// Returns the address of this rank's part.
fn create<A: Abi>(
    flavor: Flavor,
    base: *mut u8,
    size: i64,
    unit: i64,
    info: Hints,
    comm: CommArg,
    handle: HandleOut<A, Win>,
) -> Result<*mut c_void> {
    let window = Window::new(comm.intra()?, flavor, offer(flavor, base, size, unit, info))?;
    let win = Win {
        window,
        scope: Shared::new(Scope::new(Owner::Win, None)),
        name: Lock::default(),
        hints: hints::initial(info),
        attributes: Attributes::default(),
        size: Value::Wide((size as usize).into()),
        unit: Value::integer(unit.try_into().unwrap_or(constant!(A, MPI_UNDEFINED))),
        flavor: Value::integer(flavor.to_c::<A>()),
        model: Value::integer(constant!(A, MPI_WIN_UNIFIED)),
    };
    let base = win.base();
    handle.create(Shared::new(win)).map(|()| base)
}

pub fn win_create<A: Abi>(
    base: Address,
    size: i64,
    disp_unit: i64,
    info: Hints,
    comm: CommArg,
    win: HandleOut<A, Win>,
) -> Result {
    create(Flavor::Created, base.contiguous()?, size, disp_unit, info, comm, win).map(drop)
}

pub fn win_create_dynamic<A: Abi>(info: Hints, comm: CommArg, win: HandleOut<A, Win>) -> Result {
    create(Flavor::Dynamic, null_mut(), 0, 1, info, comm, win).map(drop)
}

pub fn win_allocate<A: Abi>(
    size: i64,
    disp_unit: i64,
    info: Hints,
    comm: CommArg,
    baseptr: Out<*mut c_void>,
    win: HandleOut<A, Win>,
) -> Result {
    baseptr.set(create(Flavor::Allocated, null_mut(), size, disp_unit, info, comm, win)?);
    Ok(())
}

pub fn win_allocate_shared<A: Abi>(
    size: i64,
    disp_unit: i64,
    info: Hints,
    comm: CommArg,
    baseptr: Out<*mut c_void>,
    win: HandleOut<A, Win>,
) -> Result {
    baseptr.set(create(Flavor::Shared, null_mut(), size, disp_unit, info, comm, win)?);
    Ok(())
}

/// Delete callbacks often free the window's memory, so they run after the ranks have met.
pub fn win_free<A: Abi>(win: HandleOut<A, Win>) -> Result {
    win.freeable()?.window.fence(false)?;
    win.free_with_attributes()
}

pub fn win_attach(win: &Shared<Win>, base: Address, size: i64) -> Result {
    let regions = win.window.regions()?;
    ensure!(size >= 0, Size, "size is {size}, which is negative");
    regions.attach(base.contiguous()?.expose_provenance(), size as usize)
}

pub fn win_detach(win: &Shared<Win>, base: Address) -> Result {
    win.window.regions().map(|regions| regions.detach(base.pointer.addr()))
}

/// Memory that loads and stores do not reach has size 0.
pub fn win_shared_query(
    win: &Shared<Win>,
    rank: Arg<Peer>,
    size: Out<i64>,
    disp_unit: CountOut,
    baseptr: Out<*mut c_void>,
) -> Result {
    ensure!(win.window.flavor != Flavor::Dynamic, RmaFlavor, "the window is dynamic");
    let targets = win.window.targets();
    let first_filled = || targets.iter().position(|one| one.size > 0);
    let target = &targets[win.rank(rank)?.or_else(first_filled).unwrap_or(0)];
    size.set(target.address().map_or(0, |_| target.size as i64));
    baseptr.set(target.address().unwrap_or_default().cast());
    disp_unit.set(target.unit as i64)
}

pub fn win_get_group<A: Abi>(win: &Shared<Win>, group: HandleOut<A, Group>) -> Result {
    group.create(win.window.group().clone())
}

pub fn win_set_name(win: &Shared<Win>, win_name: &CStr) -> Result {
    *win.name.lock() = win_name.to_bytes().into();
    Ok(())
}

pub fn win_get_name<A: Abi>(
    win: Option<&Shared<Win>>,
    mut win_name: TextOut,
    resultlen: Out<c_int>,
) -> Result {
    let name = win.map_or_else(|| b"MPI_WIN_NULL".into(), |win| win.name.lock().clone());
    resultlen.set(win_name.set(&name, constant!(A, MPI_MAX_OBJECT_NAME as usize))? as c_int);
    Ok(())
}

pub fn win_set_info(win: &Shared<Win>, info: Hints) -> Result {
    hints::update(&win.hints, info);
    Ok(())
}

pub fn win_get_info<A: Abi>(win: &Shared<Win>, info_used: HandleOut<A, Info>) -> Result {
    let info = Info::from(win.hints.entries().clone());
    info.set(MEMORY_KINDS_KEY, memory_kinds(win.window.group()));
    info_used.create(Shared::new(info))
}
