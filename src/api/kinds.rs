//! The kinds of handle, and the tables of their objects.

use std::sync::Once;

use super::abi::{Abi, Word};
pub use super::extensions::stream::Stream;
pub use super::session::Session;
pub use super::window::Win;
pub use crate::attribute::Keyval;
use crate::attribute::{Attributes, KEYVALS};
pub use crate::comm::Comm;
use crate::datatype::{self, PREDEFINED_NAMES};
pub use crate::error::Errhandler;
use crate::error::{Class, Result, Scope};
pub use crate::group::Group;
use crate::handle::{Id, Table};
pub use crate::info::Info;
pub use crate::io::File;
pub use crate::p2p::{Message, Request};
use crate::reduce::BUILTIN_NAMES;
pub use crate::reduce::Op;
use crate::sync::{Lock, Shared};

pub trait Kind: Sized + 'static {
    type Raw<A: Abi>: Word;
    const NOUN: &str;
    /// The class of the error for a bad handle.
    const CLASS: Class;
    const NULL: &str;
    /// The predefined handles, whose ids count from 1.
    const PREDEFINED: &[&str];
}

/// A kind whose objects are kept in a table.
pub trait Object: Kind + Send + Sync {
    fn table() -> &'static Table<Shared<Self>>;

    /// Where errors on this object go, if it has an error handler.
    fn scope(&self) -> Option<&Shared<Scope>> {
        None
    }

    /// Where errors go when a handle of this kind leads to no object. The null handle names it.
    fn null_scope() -> Option<&'static Shared<Scope>> {
        None
    }

    /// The scope of an object whose handle is given out before the object is complete.
    fn early_scope(_id: Id) -> Option<Shared<Scope>> {
        None
    }

    fn reserve() -> Result<Id> {
        Self::table()
            .reserve()
            .ok_or_else(|| crate::error!(NoMem, "every {} handle is in use", Self::NOUN))
    }

    fn define(id: Id, object: Shared<Self>) {
        object.scope().inspect(|scope| scope.set_handle(id));
        Self::table().define(id, object);
    }

    fn register(object: Shared<Self>) -> Result<Id> {
        Self::reserve().inspect(|&id| Self::define(id, object))
    }
}

macro_rules! kinds {
    ($($type:ty: $noun:literal, $class:ident, $null:ident, $predefined:expr;)*) => {$(
        impl Kind for $type {
            type Raw<A: Abi> = A::Handle;
            const NOUN: &str = $noun;
            const CLASS: Class = Class::$class;
            const NULL: &str = stringify!($null);
            const PREDEFINED: &[&str] = $predefined;
        }
    )*};
}

kinds! {
    Comm: "communicator", Comm, MPI_COMM_NULL, &["MPI_COMM_WORLD", "MPI_COMM_SELF"];
    Datatype: "datatype", Type, MPI_DATATYPE_NULL, PREDEFINED_NAMES;
    Errhandler: "error handler", Errhandler, MPI_ERRHANDLER_NULL,
        &["MPI_ERRORS_ARE_FATAL", "MPI_ERRORS_ABORT", "MPI_ERRORS_RETURN", "MPIR_ERRORS_THROW_EXCEPTIONS"];
    Group: "group", Group, MPI_GROUP_NULL, &["MPI_GROUP_EMPTY"];
    Info: "info object", Info, MPI_INFO_NULL, &["MPI_INFO_ENV"];
    Message: "message", Request, MPI_MESSAGE_NULL, &["MPI_MESSAGE_NO_PROC"];
    Op: "operation", Op, MPI_OP_NULL, BUILTIN_NAMES;
    Request: "request", Request, MPI_REQUEST_NULL, &[];
    Win: "window", Win, MPI_WIN_NULL, &[];
    Session: "session", Session, MPI_SESSION_NULL, &[];
    Stream: "stream", Arg, MPIX_STREAM_NULL, &[];
}

impl Kind for File {
    type Raw<A: Abi> = usize;
    const NOUN: &str = "file";
    const CLASS: Class = Class::File;
    const NULL: &str = "MPI_FILE_NULL";
    const PREDEFINED: &[&str] = &[];
}

impl Kind for Keyval {
    type Raw<A: Abi> = std::ffi::c_int;
    const NOUN: &str = "attribute key";
    const CLASS: Class = Class::Keyval;
    const NULL: &str = "MPI_KEYVAL_INVALID";
    const PREDEFINED: &[&str] = &[
        "MPI_TAG_UB",
        "MPI_HOST",
        "MPI_IO",
        "MPI_WTIME_IS_GLOBAL",
        "MPI_UNIVERSE_SIZE",
        "MPI_LASTUSEDCODE",
        "MPI_APPNUM",
        "MPI_WIN_BASE",
        "MPI_WIN_SIZE",
        "MPI_WIN_DISP_UNIT",
        "MPI_WIN_CREATE_FLAVOR",
        "MPI_WIN_MODEL",
    ];
}

pub const WORLD: Id = Id::predefined(1);
pub const SELF: Id = Id::predefined(2);
pub const ERRORS_ARE_FATAL: Id = Id::predefined(1);
pub const ERRORS_RETURN: Id = Id::predefined(3);
pub const GROUP_EMPTY: Id = Id::predefined(1);
pub const MESSAGE_NO_PROC: Id = Id::predefined(1);

/// What a datatype handle leads to.
pub struct Datatype {
    pub datatype: Shared<datatype::Datatype>,
    /// `None` until the program sets one.
    pub name: Lock<Option<Box<[u8]>>>,
    pub attributes: Attributes,
}

impl Datatype {
    pub fn new(datatype: Shared<datatype::Datatype>) -> Self {
        Self { datatype, name: Lock::default(), attributes: Attributes::default() }
    }
}

fn define_all<T>(table: &Table<T>, predefined: impl IntoIterator<Item = T>) {
    for (index, object) in predefined.into_iter().enumerate() {
        table.define(Id::predefined(index + 1), object);
    }
}

/// Fills the tables that every message looks in, which saves asking each time whether they are.
pub fn define_types_and_ops() {
    let datatype = |index| Datatype::new(datatype::Datatype::predefined(index).clone());
    define_all(Datatype::table(), (0..PREDEFINED_NAMES.len()).map(datatype).map(Shared::immortal));
    define_all(Op::table(), (0..BUILTIN_NAMES.len()).map(|index| Op::builtin(index).clone()));
}

/// Implements `Object::table`. Objects given here are defined on first use, even before `MPI_Init`.
macro_rules! table {
    ($type:ty, $salt:literal) => {
        #[inline(always)]
        fn table() -> &'static Table<Shared<Self>> {
            static TABLE: Table<Shared<$type>> = Table::new($salt);
            &TABLE
        }
    };
    ($type:ty, $salt:literal, $predefined:expr) => {
        fn table() -> &'static Table<Shared<Self>> {
            static TABLE: Table<Shared<$type>> = Table::new($salt);
            static DEFINED: Once = Once::new();
            DEFINED.call_once(|| define_all(&TABLE, $predefined));
            &TABLE
        }
    };
}

impl Object for Comm {
    table!(Comm, 0);

    fn early_scope(id: Id) -> Option<Shared<Scope>> {
        super::communicator::constructors::EARLY_SCOPES.lock().get(&id.bits()).cloned()
    }

    fn scope(&self) -> Option<&Shared<Scope>> {
        Some(&self.scope)
    }
}

impl Object for Win {
    table!(Win, 12);

    fn scope(&self) -> Option<&Shared<Scope>> {
        Some(&self.scope)
    }
}

impl Object for Datatype {
    #[inline(always)]
    fn table() -> &'static Table<Shared<Self>> {
        static TABLE: Table<Shared<Datatype>> = Table::new(1).reissuing();
        &TABLE
    }
}

impl Object for Errhandler {
    // The last is for MPICH's C++ library, which throws when it finds that handler set.
    table!(
        Errhandler,
        2,
        [Errhandler::Fatal, Errhandler::Abort, Errhandler::Return, Errhandler::Return]
            .map(Shared::immortal)
    );
}

impl Object for File {
    table!(File, 16);

    fn scope(&self) -> Option<&Shared<Scope>> {
        Some(&self.scope)
    }

    fn null_scope() -> Option<&'static Shared<Scope>> {
        Some(&super::file::handlers::NO_FILE)
    }
}

impl Object for Group {
    table!(Group, 3, [Shared::immortal(Group::range(0, 0, 0))]);
}

impl Object for Info {
    table!(Info, 4, [Shared::immortal(Info::of_this_process())]);
}

impl Object for Keyval {
    fn table() -> &'static Table<Shared<Self>> {
        &KEYVALS
    }
}

impl Object for Message {
    table!(Message, 5);
}

impl Object for Session {
    table!(Session, 14);

    fn scope(&self) -> Option<&Shared<Scope>> {
        Some(&self.scope)
    }
}

impl Object for Stream {
    table!(Stream, 15);
}

impl Object for Op {
    table!(Op, 6);
}
