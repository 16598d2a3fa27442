//! Cohort's MPI engine. `docs/architecture.md` says how the modules stack.

pub mod datatype;
pub mod error;
pub mod handle;
pub mod os;
pub mod pmi;
pub mod reduce;
pub mod settings;
pub mod sync;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
