//! Ranks and tags, whose special values differ between ABIs.

use std::ffi::c_int;

use super::{Arg, decode};
use crate::api::abi::Abi;
use crate::error::{Class, Error, Result};
use crate::p2p::MAX_TAG;
use crate::{constant, fail};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    /// Not checked against any group yet.
    Rank(c_int),
    Any,
    Null,
    Root,
}

impl Peer {
    #[inline(always)]
    pub fn from_c<A: Abi>(rank: c_int) -> Self {
        match rank {
            0.. => Self::Rank(rank),
            _ if rank == constant!(A, MPI_ANY_SOURCE) => Self::Any,
            _ if rank == constant!(A, MPI_PROC_NULL) => Self::Null,
            _ if rank == constant!(A, MPI_ROOT) => Self::Root,
            _ => Self::Rank(rank),
        }
    }
}

impl Arg<Peer> {
    /// The rank, if it is one of `size`; otherwise an error of `class`.
    #[inline(always)]
    pub fn below(self, size: usize, class: Class) -> Result<usize> {
        match self.value {
            Peer::Rank(rank) if (rank as usize) < size => Ok(rank as usize),
            _ => Err(self.refused(size, class)),
        }
    }

    #[cold]
    #[inline(never)]
    fn refused(self, size: usize, class: Class) -> Error {
        let value = match self.value {
            Peer::Rank(rank) => &rank.to_string(),
            Peer::Any => "MPI_ANY_SOURCE",
            Peer::Null => "MPI_PROC_NULL",
            Peer::Root => "MPI_ROOT",
        };
        let (name, last) = (self.name, size as i64 - 1);
        Error::new(class, format_args!("{name} is {value}, but the ranks are 0 to {last}"))
    }
}

/// A tag to send with. A receive takes `Option<Tag>`, where `None` is `MPI_ANY_TAG`.
#[derive(Clone, Copy)]
pub struct Tag(pub u32);

decode! {
    impl<A> c_int => Peer, |rank, _| Ok(Self::from_c::<A>(rank));
    impl<A> c_int => Tag, |tag, name| match tag as u32 {
        tag @ ..=MAX_TAG => Ok(Self(tag)),
        _ => fail!(Tag, "{name} is {}, but tags are 0 to {MAX_TAG}", { tag }),
    };
    impl<A> c_int => Option<Tag>, |tag, name| {
        // SAFETY: passed on from the caller.
        let decode = || unsafe { super::Decode::<A, _>::decode(tag, name) };
        (tag != constant!(A, MPI_ANY_TAG)).then(decode).transpose()
    };
}
