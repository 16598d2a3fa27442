//! Byte streams over InfiniBand and RoCE. A link that has been made over TCP moves here if both its
//! ends have a device. Its socket stays, to tell when the peer has gone.

#[allow(non_camel_case_types, non_upper_case_globals, dead_code, unsafe_op_in_unsafe_fn)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod bindings;
mod connection;
mod device;
mod fabric;
mod meeting;
mod packet;
mod pair;
mod queues;

pub use device::Device;
pub use fabric::{Channel, Fabric};
pub use meeting::Meeting;
