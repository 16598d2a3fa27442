//! Files that the ranks of a communicator open together.
//!
//! Arguments of collective calls come as `Result`s: a rank with a bad one still takes part, so that
//! every rank gets the error and none waits.

mod access;
mod agreement;
mod chunk;
mod collective;
mod datarep;
mod hints;
mod shared_pointer;
mod storage;
mod stream;
mod transfer;
mod view;

pub use datarep::{Conversion, Datarep, Registered};
pub use hints::Hints;
pub use storage::delete;
pub use stream::Stream;
pub use transfer::{Start, Whence};
pub use view::{View, ViewType};

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use agreement::{agree, by_first, same};
use chunk::Chunk;
use shared_pointer::SharedPointer;
use storage::Storage;

use crate::coll::{Call, Kind};
use crate::comm::Comm;
use crate::error::{Errhandler, Owner, Result, Scope};
use crate::p2p::{Status, Waiting, block_on};
use crate::sync::{Lock, Shared};
use crate::{construct, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Clone, Copy)]
pub struct Mode {
    /// As the program gave it.
    pub bits: i32,
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    pub sequential: bool,
    pub append: bool,
}

impl Mode {
    /// Is the same under every ABI, which `bits` is not.
    fn meaning(self) -> usize {
        let Self { read, write, create, exclusive, delete_on_close, sequential, append, .. } = self;
        let flags = [read, write, create, exclusive, delete_on_close, sequential, append];
        flags.into_iter().fold(0, |word, flag| word << 1 | usize::from(flag))
    }
}

pub struct File {
    /// A duplicate, so that calls on the file keep an order of their own.
    pub comm: Comm,
    pub scope: Shared<Scope>,
    pub name: Box<[u8]>,
    pub mode: Mode,
    pub hints: Lock<Hints>,
    storage: Storage,
    view: Lock<Shared<View>>,
    /// Both are positions in the view.
    pointer: AtomicUsize,
    shared_pointer: SharedPointer,
    atomic: AtomicBool,
    split: Lock<Option<Status>>,
    chunk: Lock<Chunk>,
}

impl File {
    pub fn open(
        parent: &Comm,
        name: &[u8],
        mode: Result<Mode>,
        hints: Hints,
        handler: Option<Shared<Errhandler>>,
    ) -> Result<Self> {
        let comm = block_on(construct::duplicate(parent, Waiting::InPlace))?;
        let shared_pointer = SharedPointer::new(parent);
        let (mode, storage, start) = comm.team.collectively(Kind::File, async |call| {
            same(call, "amode", mode.clone().map(Mode::meaning)).await?;
            let (mode, mut storage) = (mode?, None);
            let open = |mode| Storage::open(name, mode, hints.file_perm, comm.channel.spans_nodes);
            // Only one rank can be the one that creates the file.
            let start = by_first(call, || {
                let storage = storage.insert(open(mode)?);
                let start = if mode.append { storage.size()? } else { 0 };
                if start > 0 {
                    shared_pointer.swap(start)?;
                }
                Ok(start)
            })
            .await?;
            let storage = storage.map_or_else(|| open(Mode { create: false, ..mode }), Ok);
            agree(call, storage.as_ref().map(|_| []).map_err(Clone::clone)).await?;
            Result::<_>::Ok((mode, storage?, start))
        })??;
        Ok(Self {
            shared_pointer,
            comm,
            scope: Shared::new(Scope::new(Owner::File, handler)),
            name: name.into(),
            mode,
            hints: Lock::new(hints),
            storage,
            view: Lock::new(Shared::new(View::of_bytes())),
            pointer: start.into(),
            atomic: false.into(),
            split: Lock::default(),
            chunk: Lock::default(),
        })
    }

    fn collectively<T>(&self, steps: impl AsyncFnOnce(&mut Call) -> Result<T>) -> Result<T> {
        self.comm.team.collectively(Kind::File, steps)?
    }

    pub fn close(&self) -> Result {
        self.collectively(async |call| {
            let written =
                if self.mode.write { self.storage.check_delayed_writes() } else { Ok(()) };
            let written = agree(call, written.map(|()| [])).await.map(drop);
            if self.mode.delete_on_close {
                by_first(call, || self.storage.remove().map(|()| 0)).await?;
            }
            written
        })
    }

    pub fn sync(&self) -> Result {
        self.collectively(async |call| {
            agree(call, self.storage.sync().map(|()| [])).await.map(drop)
        })
    }

    pub fn size(&self) -> Result<usize> {
        self.storage.size()
    }

    pub fn resize(&self, size: Result<usize>) -> Result {
        self.change_size(size, Storage::resize)
    }

    pub fn preallocate(&self, size: Result<usize>) -> Result {
        self.change_size(size, Storage::preallocate)
    }

    fn change_size(&self, size: Result<usize>, change: fn(&Storage, usize) -> Result) -> Result {
        let size = self.ensure_writable().and(self.ensure_random_access()).and(size);
        self.collectively(async |call| {
            let size = same(call, "size", size).await?;
            by_first(call, || change(&self.storage, size).map(|()| 0)).await.map(drop)
        })
    }

    pub fn view(&self) -> Shared<View> {
        self.view.lock().clone()
    }

    /// With `at_shared_pointer`, the view starts there instead of at its own displacement.
    pub fn set_view(&self, view: Result<View>, at_shared_pointer: bool) -> Result {
        self.collectively(async |call| {
            agree(call, view.as_ref().map(|_| []).map_err(Clone::clone)).await?;
            let reset = || match self.shared_pointer.swap(0) {
                Err(_) if !at_shared_pointer => Ok(0),
                position => position,
            };
            let (position, mut view) = (by_first(call, reset).await?, view?);
            if at_shared_pointer {
                view.displacement = self.view().offset_of(position)?;
            }
            *self.view.lock() = Shared::new(view);
            self.pointer.store(0, Release);
            Ok(())
        })
    }

    pub fn is_atomic(&self) -> bool {
        self.atomic.load(Relaxed)
    }

    pub fn set_atomic(&self, atomic: bool) -> Result {
        self.collectively(async |call| {
            same(call, "flag", Ok(atomic.into())).await.map(|_| self.atomic.store(atomic, Relaxed))
        })
    }

    fn ensure_writable(&self) -> Result {
        ensure!(self.mode.write, ReadOnly, "the file is open only for reading");
        Ok(())
    }

    fn ensure_random_access(&self) -> Result {
        ensure!(!self.mode.sequential, UnsupportedOperation, "the file has MPI_MODE_SEQUENTIAL");
        Ok(())
    }
}

/// The first `len` bytes of a scratch buffer, which grows if it must.
fn at_least(bytes: &mut Vec<u8>, len: usize) -> Result<&mut [u8]> {
    if bytes.len() < len {
        bytes.try_reserve(len - bytes.len())?;
        bytes.resize(len, 0);
    }
    Ok(&mut bytes[..len])
}
