//! All that shared memory assumes of the machine. `tests/model` runs the ring and the doorbell over
//! a model of this file.

pub use std::sync::atomic::fence;
use std::sync::atomic::{self, Ordering};
use std::time::Duration;

use rustix::thread::futex;

/// An emulator lets processes of either byte order share a node, so shared words are little-endian.
macro_rules! little_endian {
    ($name:ident, $integer:ident) => {
        #[repr(transparent)]
        #[derive(Default)]
        pub struct $name(atomic::$name);

        impl $name {
            #[inline(always)]
            pub fn load(&self, order: Ordering) -> $integer {
                $integer::from_le(self.0.load(order))
            }

            #[inline(always)]
            pub fn store(&self, value: $integer, order: Ordering) {
                self.0.store(value.to_le(), order);
            }

            #[inline(always)]
            pub fn fetch_or(&self, bits: $integer, order: Ordering) -> $integer {
                $integer::from_le(self.0.fetch_or(bits.to_le(), order))
            }
        }
    };
}

little_endian!(AtomicU32, u32);
little_endian!(AtomicU64, u64);

impl AtomicU32 {
    #[inline(always)]
    pub fn compare_exchange(
        &self,
        old: u32,
        new: u32,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u32, u32> {
        let outcome = self.0.compare_exchange(old.to_le(), new.to_le(), success, failure);
        outcome.map(u32::from_le).map_err(u32::from_le)
    }

    pub fn fetch_add(&self, step: u32, order: Ordering) -> u32 {
        let add = |word| Some(u32::from_le(word).wrapping_add(step).to_le());
        let (Ok(old) | Err(old)) = self.0.fetch_update(order, Ordering::Relaxed, add);
        u32::from_le(old)
    }

    pub fn fetch_sub(&self, step: u32, order: Ordering) -> u32 {
        self.fetch_add(step.wrapping_neg(), order)
    }
}

#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Sleeps while `word` holds `expected`, for at most `limit`.
pub fn sleep(word: &AtomicU32, expected: u32, limit: Duration) {
    // Being woken, interrupted or too late all mean the same to the caller: look again.
    _ = futex::wait(
        &word.0,
        futex::Flags::empty(),
        expected.to_le(),
        limit.try_into().ok().as_ref(),
    );
}

pub fn wake_all(word: &AtomicU32) {
    _ = futex::wake(&word.0, futex::Flags::empty(), i32::MAX as u32);
}
