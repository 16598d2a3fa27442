//! The 16-byte floating-point types, whose arithmetic is in `wide.c`.

use std::cmp::Ordering;
use std::ffi::c_int;

type Kernel = unsafe extern "C" fn(*const u8, *const u8, *mut u8, usize);

pub trait Wide: Copy + PartialOrd {
    const SUM: Kernel;
    const PRODUCT: Kernel;
    const COMPLEX_PRODUCT: Kernel;
}

macro_rules! wide {
    ($name:ident: $compare:ident, $sum:ident, $product:ident, $complex_product:ident) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name([u8; 16]);

        unsafe extern "C" {
            safe fn $compare(left: &$name, right: &$name) -> c_int;
            fn $sum(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);
            fn $product(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);
            fn $complex_product(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);
        }

        impl Wide for $name {
            const SUM: Kernel = $sum;
            const PRODUCT: Kernel = $product;
            const COMPLEX_PRODUCT: Kernel = $complex_product;
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                let order = $compare(self, other);
                (order <= 1).then(|| order.cmp(&0))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                $compare(self, other) == 0
            }
        }
    };
}

wide!(LongDouble: cohort_long_double_compare, cohort_long_double_sum,
    cohort_long_double_product, cohort_long_double_complex_product);
wide!(Binary128: cohort_binary128_compare, cohort_binary128_sum,
    cohort_binary128_product, cohort_binary128_complex_product);
