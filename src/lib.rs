//! Cohort's MPI engine. `docs/architecture.md` says how the modules stack.

pub mod api;
pub mod attribute;
pub mod coll;
pub mod comm;
pub mod construct;
pub mod cuda;
pub mod datatype;
pub mod dynamic;
pub mod error;
pub mod group;
pub mod handle;
pub mod info;
pub mod io;
pub mod job;
pub mod launch;
pub mod os;
pub mod p2p;
pub mod pmi;
pub mod reduce;
pub mod rma;
pub mod settings;
pub mod sync;
pub mod topology;
pub mod transport;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
