//! The operations on single values. None lets the compiler choose a result's bits.

use std::ops::{Add, Mul, Sub};

pub trait Float:
    Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    const NAN: Self;
    fn is_nan(self) -> bool;
}

macro_rules! floats {
    ($($float:ident)*) => {$(
        impl Float for $float {
            const NAN: Self = $float::NAN;

            #[inline(always)]
            fn is_nan(self) -> bool {
                $float::is_nan(self)
            }
        }
    )*};
}

floats!(f32 f64);

/// Keeps `left` when the two are equal or unordered.
#[inline(always)]
pub fn max<T: PartialOrd>(left: T, right: T) -> T {
    if right > left { right } else { left }
}

#[inline(always)]
pub fn min<T: PartialOrd>(left: T, right: T) -> T {
    if right < left { right } else { left }
}

/// Of two NaNs the processor keeps the first operand, but the compiler may swap the operands.
#[inline(always)]
pub fn sum<T: Float>(left: T, right: T) -> T {
    left + if left.is_nan() { left } else { right }
}

#[inline(always)]
pub fn product<T: Float>(left: T, right: T) -> T {
    left * if left.is_nan() { left } else { right }
}

#[inline(always)]
pub fn complex_product<T: Float>([a, b]: [T; 2], [c, d]: [T; 2]) -> [T; 2] {
    let canonical = |part: T| if part.is_nan() { T::NAN } else { part };
    [canonical(a * c - b * d), canonical(a * d + b * c)]
}

/// A bfloat16 is the top half of an `f32`. So is any NaN made from two, which rounding keeps.
#[inline(always)]
pub fn bfloat16(operation: impl Fn(f32, f32) -> f32 + Copy) -> impl Fn(u16, u16) -> u16 + Copy {
    move |left, right| {
        let widen = |bits| f32::from_bits(u32::from(bits) << 16);
        let bits = operation(widen(left), widen(right)).to_bits();
        ((bits + 0x7fff + (bits >> 16) % 2) >> 16) as u16
    }
}

/// A pair as it lies in a packed stream.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Located<V, L>(V, L);

#[inline(always)]
pub fn extreme<const MAX: bool, V: Copy + PartialOrd, L: Copy + PartialOrd>(
    Located(left, left_at): Located<V, L>,
    Located(right, right_at): Located<V, L>,
) -> Located<V, L> {
    let better = if MAX { right > left } else { right < left };
    let right_wins = better | ((right == left) & (right_at < left_at));
    Located(if right_wins { right } else { left }, if right_wins { right_at } else { left_at })
}

macro_rules! logical {
    ($($name:ident $operator:tt)*) => {$(
        #[inline(always)]
        pub fn $name<T: PartialEq + From<bool>>(left: T, right: T) -> T {
            T::from((left != false.into()) $operator (right != false.into()))
        }
    )*};
}

logical!(and & or | xor ^);
