//! Error handling.

pub mod classes;
pub mod handlers;
