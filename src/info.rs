//! Info objects: keys and values, in order of insertion.

#[derive(Default)]
pub struct Info {}
