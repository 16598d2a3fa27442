//! Handles that are pointers. A predefined one is the address of one of the [`objects`], and the
//! rest are numbers above every address. None is ever followed, so garbage gives an error.
//!
//! [`objects`]: crate::objects

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use cohort::api::abi::{created, lookup};
use cohort::api::kinds::Kind;
use cohort::handle::Id;

use crate::objects::{ADDRESSES, PLACES};

const CREATED: usize = 1 << 56;
/// Up to this many addresses are compared one by one.
const FEW: usize = 3;
const MOST: usize = 128;

struct Predefined<K>(PhantomData<K>);

impl<K: Kind> Predefined<K> {
    const COUNT: usize = K::PREDEFINED.len() + 1;
    /// By [`Id::index`]; null where Open MPI has no such handle.
    const ADDRESSES: &[*const u8; MOST] = &{
        let mut addresses = [std::ptr::null(); _];
        let mut index = 0;
        while index < Self::COUNT {
            let name = if index == 0 { K::NULL } else { K::PREDEFINED[index - 1] };
            if let Some(place) = lookup(PLACES, name) {
                addresses[index] = ADDRESSES[place as usize];
            }
            index += 1;
        }
        addresses
    };

    #[inline(always)]
    fn search(handle: usize) -> Id {
        let mut addresses = Self::ADDRESSES[..Self::COUNT].iter();
        let index = addresses.position(|address| address.addr() == handle && handle != 0);
        index.map_or(Id::INVALID, Id::predefined)
    }

    /// Only the loader knows where the objects are, so their hash table fills as they are used.
    #[inline(always)]
    fn recall(handle: usize) -> Id {
        static GUESSES: [AtomicU8; 1024] = [const { AtomicU8::new(0) }; _];
        // Objects of the kinds that have many are 512 bytes or more apart.
        let guess = &GUESSES[handle / 512 % GUESSES.len()];
        let index = usize::from(guess.load(Relaxed)) % MOST;
        if Self::ADDRESSES[index].addr() == handle && handle != 0 {
            return Id::predefined(index);
        }
        Self::learn(handle, guess)
    }

    #[cold]
    #[inline(never)]
    fn learn(handle: usize, guess: &AtomicU8) -> Id {
        let id = Self::search(handle);
        guess.store(id.index() as u8, Relaxed);
        id
    }
}

#[inline(always)]
pub fn decode<K: Kind>(handle: usize) -> Id {
    match created::<CREATED>(handle) {
        Some(id) => id,
        None if Predefined::<K>::COUNT <= FEW => Predefined::<K>::search(handle),
        None => Predefined::<K>::recall(handle),
    }
}

#[inline(always)]
pub fn encode<K: Kind>(id: Id) -> usize {
    if id.is_predefined() {
        Predefined::<K>::ADDRESSES.get(id.index()).map_or(0, |address| address.addr())
    } else {
        CREATED | id.bits() as usize
    }
}
