use half::{bf16, f16};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::Builtin::*;
use super::*;
use crate::datatype::model::named;
use crate::datatype::{Representation, Scalar};
use crate::error::Class;

fn reducer(builtin: Builtin, datatype: &Shared<Datatype>) -> Result<Reducer> {
    Reducer::for_window(Op::builtin(builtin as usize), datatype, Id::NULL)
}

#[derive(Clone, Copy, Debug)]
enum Out {
    Left,
    Right,
    Apart,
}

/// Combines copies of the inputs that start `shift` bytes off alignment.
fn combine(reducer: &Reducer, [left, right]: [&[u8]; 2], out: Out, shift: usize) -> Vec<u8> {
    let room = |data: &[u8]| [&vec![0xee; shift], data, &[0xee; 64]].concat();
    let before = [room(left), room(right), room(&vec![0; left.len()])];
    let mut after = before.clone();
    let starts = after.each_mut().map(|room| room[shift..].as_mut_ptr());
    // SAFETY: each room holds the data.
    unsafe { reducer.combine(starts[0], starts[1], starts[out as usize], left.len()) };
    let result = after[out as usize][shift..][..left.len()].to_vec();
    let mut expected = before;
    expected[out as usize] = room(&result);
    assert_eq!(after, expected, "only the output may change");
    result
}

fn encode(bits: u128, size: usize) -> Vec<u8> {
    let mut bytes = bits.to_le_bytes()[..size].to_vec();
    cfg!(target_endian = "big").then(|| bytes.reverse());
    bytes
}

fn decode(bytes: &[u8]) -> u128 {
    let mut bytes = bytes.to_vec();
    cfg!(target_endian = "little").then(|| bytes.reverse());
    bytes.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

fn integer(scalar: Scalar, bytes: &[u8]) -> i128 {
    use Scalar::*;
    let unused =
        if matches!(scalar, I8 | I16 | I32 | I64 | Long) { 128 - 8 * bytes.len() } else { 0 };
    (decode(bytes) << unused) as i128 >> unused
}

/// The value of a scalar of up to 8 bytes.
fn real(scalar: Scalar, bytes: &[u8]) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(decode(bytes) as u16).into(),
        Scalar::Bf16 => bf16::from_bits(decode(bytes) as u16).into(),
        Scalar::F32 => f32::from_bits(decode(bytes) as u32).into(),
        _ => f64::from_bits(decode(bytes) as u64),
    }
}

fn rounded(scalar: Scalar, value: f64) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_f32(value as f32).into(),
        Scalar::Bf16 => bf16::from_f32(value as f32).into(),
        Scalar::F32 => (value as f32).into(),
        _ => value,
    }
}

/// The same number, taking all NaNs as one.
fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// Checks one element against plain arithmetic. 16-byte floats have a test of their own.
fn is_right(op: Builtin, kind: Kind, [left, right, out]: [&[u8]; 3]) -> bool {
    let scalar = kind.element().scalar;
    match kind {
        _ if op.is_for_windows_only() => out == if op == Replace { right } else { left },
        _ if matches!(scalar, Scalar::F128 | Scalar::LongDouble) => true,
        Kind::Real(_) => {
            let [a, b, result] = [left, right, out].map(|bytes| real(scalar, bytes));
            let expected = match op {
                Sum => a + b,
                Prod => a * b,
                _ if (op == Max && b > a) || (op == Min && b < a) => b,
                _ => a,
            };
            same(result, rounded(scalar, expected))
        }
        Kind::Complex(_) => {
            let parts = |bytes: &[u8]| {
                [0, 1].map(|part| real(scalar, &bytes[part * scalar.size()..][..scalar.size()]))
            };
            let [[a, b], [c, d], result] = [left, right, out].map(parts);
            let times =
                |x: f64, y: f64| if scalar == Scalar::F32 { rounded(scalar, x * y) } else { x * y };
            let expected = match op {
                Sum => [a + c, b + d],
                _ => [times(a, c) - times(b, d), times(a, d) + times(b, c)],
            };
            (0..2).all(|part| same(result[part], rounded(scalar, expected[part])))
        }
        Kind::Pair(value, location) => {
            let order = |scalar, a, b| match scalar {
                Scalar::F32 | Scalar::F64 => real(scalar, a).partial_cmp(&real(scalar, b)),
                _ => integer(scalar, a).partial_cmp(&integer(scalar, b)),
            };
            let [(a, i), (b, j)] = [left, right].map(|pair| pair.split_at(value.size()));
            let by_value = if op == Maxloc { order(value, a, b) } else { order(value, b, a) };
            let overall = by_value.map(|first| first.then(order(location, j, i).unwrap_or(first)));
            out == if overall == Some(std::cmp::Ordering::Less) { right } else { left }
        }
        _ => {
            let [a, b] = [left, right].map(|bytes| integer(scalar, bytes));
            let expected = match op {
                Max => a.max(b),
                Min => a.min(b),
                Sum => a.wrapping_add(b),
                Prod => a.wrapping_mul(b),
                Band => a & b,
                Bor => a | b,
                Bxor => a ^ b,
                Land => (a != 0 && b != 0).into(),
                Lor => (a != 0 || b != 0).into(),
                _ => ((a != 0) != (b != 0)).into(),
            };
            out == encode(expected as u128, out.len())
        }
    }
}

/// Zeros, limits, subnormals, infinities and NaNs of any width, among arbitrary bits.
fn extreme(scalar: Scalar, dice: u128) -> Vec<u8> {
    let top = 1 << (8 * scalar.size() - 1);
    let infinity = match scalar {
        Scalar::F16 => 0x7c00,
        Scalar::Bf16 => 0x7f80,
        Scalar::F32 => 0x7f80 << 16,
        Scalar::F64 => 0x7ff0 << 48,
        _ => top - 2,
    };
    let arbitrary = dice.rotate_right(5);
    let choices =
        [0, 1, top - 1, infinity, infinity - 1, infinity | arbitrary, arbitrary, arbitrary];
    encode(choices[dice as usize / 2 % 8] ^ (dice % 2 * top), scalar.size())
}

fn elements(kind: Kind, dice: &[[u128; 2]]) -> Vec<u8> {
    let scalars = match kind {
        Kind::Pair(value, location) => vec![value, location],
        Kind::Complex(part) => vec![part, part],
        _ => vec![kind.element().scalar],
    };
    let element =
        |dice: &[u128; 2]| scalars.iter().zip(*dice).flat_map(|(&s, dice)| extreme(s, dice));
    dice.iter().flat_map(element).collect()
}

fn outs() -> impl Strategy<Value = Out> {
    select(&[Out::Left, Out::Right, Out::Apart][..])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_kernel_gives_the_same_right_bits_at_any_position(
        dice in vec(any::<([u128; 2], [u128; 2])>(), 0..200), out in outs(), shift in 0..16_usize
    ) {
        let dice: (Vec<_>, Vec<_>) = dice.into_iter().unzip();
        for name in PREDEFINED_NAMES {
            let Some(kind) = named(name).kind() else { continue };
            let (left, right) = (elements(kind, &dice.0), elements(kind, &dice.1));
            for &op in BUILTINS {
                let Ok(reducer) = reducer(op, named(name)) else { continue };
                let all = combine(&reducer, [&left, &right], out, shift);
                for start in (0..all.len()).step_by(reducer.unit()) {
                    let [a, b, c] = [&left, &right, &all].map(|all| &all[start..][..kind.size()]);
                    prop_assert_eq!(combine(&reducer, [a, b], Out::Apart, 0), c, "{:?} {}", op, name);
                    prop_assert!(is_right(op, kind, [a, b, c]), "{op:?} {name} {a:x?} {b:x?} {c:x?}");
                }
            }
        }
    }

    #[test]
    fn a_user_function_sees_its_own_layout(
        items in 0..1500_usize, stride in select(&[4, 12, -8][..]), out in outs(), shift in 0..8_usize
    ) {
        let datatype = Shared::new(named("MPI_INT").strided(2, stride).unwrap());
        let (extent, handle) = (datatype.extent(), Id::predefined(7));
        let call = Box::new(move |input: *const u8, inout: *mut u8, count, given| {
            assert_eq!(given, handle);
            for at in (0..count as isize).flat_map(|item| [item * extent, item * extent + stride]) {
                // SAFETY: these are the type's elements; debug builds check their alignment.
                unsafe { *inout.offset(at).cast::<i32>() += 3 * *input.offset(at).cast::<i32>() };
            }
        });
        let op = Shared::new(Op::User { commutative: false, call, proxy: Default::default() });
        let stream = |factor: i32| (0..2 * items as i32).flat_map(|n| (n * factor).to_ne_bytes()).collect::<Vec<_>>();
        let reducer = Reducer::new(&op, &datatype, handle).unwrap();
        prop_assert_eq!(combine(&reducer, [&stream(1), &stream(10)], out, shift), stream(13));
    }
}

#[test]
fn wide_floats_keep_bits_that_a_double_would_lose() {
    // Whole numbers, through binary128's big-endian form.
    let native = |name, numbers: &[i64]| {
        let binary128 = |&number: &i64| {
            let (magnitude, sign) = (u128::from(number.unsigned_abs()), u128::from(number < 0));
            let exponent = magnitude.ilog2();
            let bits = (u128::from(0x3ffe + exponent) << 112) + (magnitude << (112 - exponent));
            (sign << 127 | bits).to_be_bytes()
        };
        let input: Vec<_> = numbers.iter().flat_map(binary128).collect();
        let mut output = vec![0; input.len()];
        let (from, to) = (Representation::EXTERNAL32, Representation::NATIVE);
        named(name).convert(0, (from, &input), (to, &mut output)).unwrap();
        output
    };
    const BIG: i64 = 1 << 60;
    for (real, complex) in
        [("MPI_LONG_DOUBLE", "MPI_C_LONG_DOUBLE_COMPLEX"), ("MPI_REAL16", "MPI_COMPLEX32")]
    {
        let (left, right) = (native(real, &[BIG + 1, -3]), native(real, &[2, -5]));
        for (op, name, expected) in [
            (Sum, real, [BIG + 3, -8]),
            (Prod, real, [2 * BIG + 2, 15]),
            (Max, real, [BIG + 1, -3]),
            (Min, real, [2, -5]),
            (Sum, complex, [BIG + 3, -8]),
            (Prod, complex, [2 * BIG - 13, -5 * BIG - 11]),
        ] {
            let result = combine(&reducer(op, named(name)).unwrap(), [&left, &right], Out::Left, 3);
            assert_eq!(result, native(real, &expected), "{op:?} {name}");
        }
    }
    let pair =
        |value, at: i32| [native("MPI_LONG_DOUBLE", &[value]), at.to_ne_bytes().into()].concat();
    let maxloc = reducer(Maxloc, named("MPI_LONG_DOUBLE_INT")).unwrap();
    for (left, right) in [(pair(BIG, 1), pair(BIG + 1, 2)), (pair(BIG, 2), pair(BIG, 1))] {
        assert_eq!(combine(&maxloc, [&left, &right], Out::Left, 1), right);
    }
}

#[test]
fn operations_apply_to_the_standards_groups() {
    let accepted = |datatype: &Shared<Datatype>| -> Vec<_> {
        BUILTINS[..Replace as usize]
            .iter()
            .copied()
            .filter(|&op| reducer(op, datatype).is_ok())
            .collect()
    };
    assert_eq!(accepted(named("MPI_CHAR")), BUILTINS[..Minloc as usize]);
    assert_eq!(accepted(named("MPIX_BFLOAT16")), [Max, Min, Sum, Prod]);
    assert_eq!(accepted(named("MPI_COMPLEX4")), [Sum, Prod]);
    assert_eq!(accepted(named("MPI_LOGICAL16")), [Land, Lor, Lxor]);
    assert_eq!(accepted(named("MPI_BYTE")), [Band, Bor, Bxor]);
    assert_eq!(accepted(&Shared::new(named("MPI_2INT").strided(2, 24).unwrap())), [Minloc, Maxloc]);
    let error = reducer(Sum, named("MPI_WCHAR")).err().unwrap();
    assert_eq!(
        (error.class(), &*error.to_string()),
        (Class::Op, "MPI_SUM is not defined on MPI_WCHAR")
    );
}
