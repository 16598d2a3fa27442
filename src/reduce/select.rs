//! Which kernel serves which operation on which type.

use half::f16;

use super::Builtin::{self, *};
use super::kernel::{Kernel, assign, elementwise, float16};
use super::number::{
    Float, and, bfloat16, complex_product, extreme, max, min, or, product, sum, xor,
};
use super::wide::{Binary128, LongDouble, Wide};
use crate::datatype::Kind;
use crate::datatype::Scalar::{self, *};

/// A kernel that passes its arguments, and any more, to `$function`.
macro_rules! kernel {
    ($function:expr $(, $more:expr)*) => {{
        // SAFETY: the function has a kernel's contract.
        let kernel: Kernel = |left, right, out, bytes| unsafe { $function(left, right, out, bytes $(, $more)*) };
        Some(kernel)
    }};
}

macro_rules! each {
    ($operation:expr) => {
        kernel!(elementwise, $operation)
    };
}

/// Signs matter only to order, so the other operations share a kernel per width.
macro_rules! integer {
    ($op:expr, $ordered:ty, $bits:ty) => {
        match $op {
            Max => each!(max::<$ordered>),
            Min => each!(min::<$ordered>),
            Sum => each!(<$bits>::wrapping_add),
            Prod => each!(<$bits>::wrapping_mul),
            Band => each!(<$bits as std::ops::BitAnd>::bitand),
            Bor => each!(<$bits as std::ops::BitOr>::bitor),
            Bxor => each!(<$bits as std::ops::BitXor>::bitxor),
            Land => each!(and::<$bits>),
            Lor => each!(or::<$bits>),
            Lxor => each!(xor::<$bits>),
            _ => None,
        }
    };
}

pub fn kernel(op: Builtin, kind: Kind) -> Option<Kernel> {
    match (kind, op) {
        (Kind::Integer(scalar), _) | (Kind::Logical(scalar), Land | Lor | Lxor) => {
            integer(op, scalar)
        }
        (Kind::Byte, Band | Bor | Bxor) => integer(op, U8),
        (Kind::Real(scalar), _) | (Kind::Complex(scalar), Sum) => real(op, scalar),
        (Kind::Complex(scalar), Prod) => complex(scalar),
        (Kind::Pair(value, location), Maxloc) => pair::<true>(value, location),
        (Kind::Pair(value, location), Minloc) => pair::<false>(value, location),
        _ => None,
    }
    .or_else(|| choice(op))
}

/// The operations that pick one input whole, whatever its type.
pub fn choice(op: Builtin) -> Option<Kernel> {
    match op {
        Replace => kernel!(|_, right, out, bytes| assign(right, out, bytes)),
        NoOp => kernel!(|left, _, out, bytes| assign(left, out, bytes)),
        _ => None,
    }
}

fn integer(op: Builtin, scalar: Scalar) -> Option<Kernel> {
    match scalar {
        I8 => integer!(op, i8, u8),
        U8 => integer!(op, u8, u8),
        I16 => integer!(op, i16, u16),
        U16 => integer!(op, u16, u16),
        I32 => integer!(op, i32, u32),
        U32 => integer!(op, u32, u32),
        I64 | Long => integer!(op, i64, u64),
        U64 | UnsignedLong => integer!(op, u64, u64),
        I128 => integer!(op, i128, u128),
        _ => None,
    }
}

fn real(op: Builtin, scalar: Scalar) -> Option<Kernel> {
    match (scalar, op) {
        (F32, _) => float::<f32>(op),
        (F64, _) => float::<f64>(op),
        (F128, _) => wide::<Binary128>(op),
        (Scalar::LongDouble, _) => wide::<LongDouble>(op),
        (F16, Max) => kernel!(float16, max::<f32>),
        (F16, Min) => kernel!(float16, min::<f32>),
        (F16, Sum) => kernel!(float16, sum::<f32>),
        (F16, Prod) => kernel!(float16, product::<f32>),
        (Bf16, Max) => each!(bfloat16(max)),
        (Bf16, Min) => each!(bfloat16(min)),
        (Bf16, Sum) => each!(bfloat16(sum)),
        (Bf16, Prod) => each!(bfloat16(product)),
        _ => None,
    }
}

fn float<T: Float>(op: Builtin) -> Option<Kernel> {
    match op {
        Max => each!(max::<T>),
        Min => each!(min::<T>),
        Sum => each!(sum::<T>),
        Prod => each!(product::<T>),
        _ => None,
    }
}

fn wide<T: Wide>(op: Builtin) -> Option<Kernel> {
    match op {
        Max => each!(max::<T>),
        Min => each!(min::<T>),
        Sum => kernel!(T::SUM),
        Prod => kernel!(T::PRODUCT),
        _ => None,
    }
}

fn complex(scalar: Scalar) -> Option<Kernel> {
    match scalar {
        F16 => each!(|left: [f16; 2], right: [f16; 2]| {
            complex_product(left.map(f32::from), right.map(f32::from)).map(f16::from_f32)
        }),
        F32 => each!(complex_product::<f32>),
        F64 => each!(complex_product::<f64>),
        F128 => kernel!(Binary128::COMPLEX_PRODUCT),
        Scalar::LongDouble => kernel!(LongDouble::COMPLEX_PRODUCT),
        _ => None,
    }
}

fn pair<const MAX: bool>(value: Scalar, location: Scalar) -> Option<Kernel> {
    match (value, location) {
        (I16, I32) => each!(extreme::<MAX, i16, i32>),
        (I32, I32) => each!(extreme::<MAX, i32, i32>),
        (Long, I32) => each!(extreme::<MAX, i64, i32>),
        (F32, I32) => each!(extreme::<MAX, f32, i32>),
        (F64, I32) => each!(extreme::<MAX, f64, i32>),
        (Scalar::LongDouble, I32) => each!(extreme::<MAX, LongDouble, i32>),
        (F128, I32) => each!(extreme::<MAX, Binary128, i32>),
        (F32, F32) => each!(extreme::<MAX, f32, f32>),
        (F64, F64) => each!(extreme::<MAX, f64, f64>),
        _ => None,
    }
}
