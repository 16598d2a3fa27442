use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::model::{Plan, TypeMap, named, plans};
use super::*;
use crate::error::Class;
use crate::sync::Shared;

/// An array of a random type, in memory full of arbitrary bytes.
struct Array {
    buffer: Buffer,
    map: TypeMap,
    memory: Vec<u8>,
    /// Each packed byte's index in `memory`.
    places: Vec<usize>,
}

impl Array {
    fn new(plan: &Plan, count: usize, seed: u64) -> Option<Self> {
        let (datatype, item) = plan.build();
        let count = count.min(1 + 3000 / item.elements.len().max(1));
        let map = TypeMap::of([(0, count, &item)]);
        let Bounds { lower, upper } = map.true_bounds();
        (upper - lower < 1 << 18).then(|| {
            let mut memory = noise((upper - lower) as usize + 2 * GUARD, seed);
            let places = map.bytes().iter().map(|at| (at - lower) as usize + GUARD).collect();
            let base = memory.as_mut_ptr().wrapping_offset(GUARD as isize - lower);
            // SAFETY: `memory` covers the true bounds, and lives as long as the buffer.
            let buffer = unsafe { Buffer::new(base, count, &Shared::new(datatype)) };
            Self { buffer, map, memory, places }
        })
    }

    fn packed(&self) -> Vec<u8> {
        self.places.iter().map(|&place| self.memory[place]).collect()
    }

    /// Memory as it would be with `data` unpacked from `offset` on. `None` if places overlap.
    fn after_unpacking(&self, offset: usize, data: &[u8]) -> Option<Vec<u8>> {
        let (mut memory, mut written) = (self.memory.clone(), vec![false; self.memory.len()]);
        for (&place, &byte) in self.places[offset..].iter().zip(data) {
            memory[place] = (!std::mem::replace(&mut written[place], true)).then_some(byte)?;
        }
        Some(memory)
    }
}

const GUARD: usize = 256;

fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mix = |index: u64| index.wrapping_add(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..len as u64).map(|index| (mix(mix(index) >> 29) >> 56) as u8).collect()
}

/// Ranges that cover `len` bytes, cut anywhere.
fn pieces(len: usize, cuts: &[Index]) -> Vec<std::ops::Range<usize>> {
    let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(len + 1)).chain([0, len]).collect();
    cuts.sort();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn counts() -> impl Strategy<Value = usize> {
    prop_oneof![0..4_usize, 4..700_usize]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sizes_and_bounds_match_the_type_map(plan in plans()) {
        let (datatype, map) = plan.build();
        prop_assert_eq!(datatype.size(), map.bytes().len());
        let Bounds { lower, upper } = datatype.bounds();
        prop_assert_eq!((lower, upper), map.bounds.unwrap_or_default());
        prop_assert_eq!(datatype.true_bounds(), map.true_bounds());
    }

    #[test]
    fn packing_resumes_at_any_byte(plan in plans(), count in counts(), cuts in vec(any::<Index>(), 0..6)) {
        let Some(array) = Array::new(&plan, count, 1) else { return Ok(()) };
        let packed = array.packed();
        prop_assert_eq!(array.buffer.len(), packed.len());
        for piece in pieces(packed.len(), &cuts) {
            let mut out = vec![0; piece.len() + GUARD];
            array.buffer.pack(piece.start, &mut out[..piece.len()]);
            prop_assert_eq!(out, [&packed[piece], &[0; GUARD]].concat());
        }
    }

    #[test]
    fn unpacking_writes_only_its_bytes(plan in plans(), count in counts(), cuts in vec(any::<Index>(), 0..6)) {
        let Some(array) = Array::new(&plan, count, 2) else { return Ok(()) };
        for piece in pieces(array.places.len(), &cuts) {
            let data = noise(piece.len(), 1 << 40);
            if let Some(expected) = array.after_unpacking(piece.start, &data) {
                array.buffer.unpack(piece.start, &data);
                prop_assert_eq!(&array.memory, &expected);
            }
        }
    }

    #[test]
    fn copying_joins_any_two_layouts(from in plans(), to in plans(), counts in (counts(), counts())) {
        let arrays = Array::new(&from, counts.0, 3).zip(Array::new(&to, counts.1, 1 << 40));
        let Some((from, to)) = arrays else { return Ok(()) };
        if let Some(expected) = to.after_unpacking(0, &from.packed()) {
            to.buffer.copy_from(&from.buffer);
            prop_assert_eq!(to.memory, expected);
        }
    }

    #[test]
    fn runs_are_as_long_as_they_can_be(plan in plans(), count in counts(), cuts in vec(any::<Index>(), 0..4)) {
        let Some(array) = Array::new(&plan, count, 4) else { return Ok(()) };
        let bytes = array.map.bytes();
        for piece in pieces(bytes.len(), &cuts) {
            let runs: Vec<_> = array.buffer.datatype().runs(piece.start, piece.len()).collect();
            let expected = bytes[piece].chunk_by(|a, b| a + 1 == *b);
            let expected: Vec<_> = expected.map(|run| Run { offset: run[0], len: run.len() }).collect();
            prop_assert_eq!(runs, expected);
        }
    }

    #[test]
    fn stripes_hold_the_bytes_in_order(plan in plans(), count in counts(), cuts in vec(any::<Index>(), 0..4)) {
        let Some(array) = Array::new(&plan, count, 4) else { return Ok(()) };
        let bytes = array.map.bytes();
        for piece in pieces(bytes.len(), &cuts) {
            let mut striped = Vec::new();
            for Stripe { offset, len, count, stride } in array.buffer.datatype().stripes(piece.start, piece.len()) {
                let starts = (0..count as isize).map(|run| offset + run * stride);
                striped.extend(starts.flat_map(|start| start..start + len as isize));
            }
            prop_assert_eq!(&striped, &bytes[piece]);
        }
    }

    #[test]
    fn elements_are_counted_in_every_prefix(plan in plans(), cut in any::<Index>()) {
        use Measure::*;
        let (datatype, item) = plan.build();
        let elements = TypeMap::of([(0, 3, &item)]).elements;
        let (before, after) = elements.split_at(cut.index(elements.len() + 1));
        let total = |measure| before.iter().map(|(_, element)| element.measure(measure)).sum();
        for (from, to) in [(Bytes, Elements), (Elements, Bytes), (External32Bytes, Bytes)] {
            prop_assert_eq!(datatype.remeasure(total(from), from, to), Some(total(to)));
        }
        if after.first().is_none_or(|(_, next)| next.measure(Bytes) > 1) && before.len() < elements.len().max(1) {
            prop_assert_eq!(datatype.remeasure(total(Bytes) + 1, Bytes, Elements), None);
        }
    }

    #[test]
    fn another_byte_order_reverses_each_scalar(plan in plans(), count in counts(), room in 16..20_000_usize) {
        let Some(array) = Array::new(&plan, count, 5) else { return Ok(()) };
        let foreign = Representation::from_code(Representation::NATIVE.code() ^ 1);
        let (mut expected, mut position) = (array.packed(), 0);
        for (_, element) in &array.map.elements {
            let bytes = &mut expected[position..][..element.measure(Measure::Bytes)];
            bytes.chunks_mut(element.scalar.size()).for_each(<[u8]>::reverse);
            position += bytes.len();
        }
        let mut stream = vec![];
        while stream.len() < expected.len() {
            let mut out = vec![0; room];
            let done = array.buffer.pack_as(foreign, stream.len(), &mut out).unwrap();
            prop_assert!(done.written > 0 && done.read == done.written);
            stream.extend(&out[..done.written]);
        }
        prop_assert_eq!(&stream, &expected);
        let other = Array::new(&plan, count, 1 << 40).unwrap();
        if let Some(expected) = other.after_unpacking(0, &array.packed()) {
            prop_assert_eq!(other.buffer.unpack_as(foreign, 0, &stream).unwrap().read, stream.len());
            prop_assert_eq!(other.memory, expected);
        }
    }

    #[test]
    fn twins_convert_whatever_the_cuts(plan in plans(), count in counts(), cuts in vec(any::<Index>(), 0..9), code in 0..3_u8) {
        let foreign = Representation::from_code(code);
        let arrays = Array::new(&plan, count, 6).zip(Array::new(&plan, count, 1 << 40));
        let Some((from, to)) = arrays else { return Ok(()) };
        let convert = |from_side, input: &[u8], to_side| {
            let mut output = input.to_vec();
            from.buffer.datatype().convert(0, (from_side, input), (to_side, &mut output)).unwrap();
            output
        };
        let stream = convert(Representation::NATIVE, &from.packed(), foreign);
        let expected = to.after_unpacking(0, &convert(foreign, &stream, Representation::NATIVE));
        for piece in pieces(stream.len(), &cuts) {
            let mut out = vec![0; piece.len()];
            from.buffer.packed_in(foreign).pack(piece.start, &mut out);
            prop_assert_eq!(&out, &stream[piece.clone()]);
            to.buffer.packed_in(foreign).unpack(piece.start, &out);
        }
        prop_assert!(expected.is_none_or(|expected| to.memory == expected));
    }
}

#[test]
fn narrow_arrays_of_every_stride_keep_their_gaps() {
    let char = || Plan::Named("MPI_CHAR");
    for (stride, len) in (2..70).flat_map(|stride| (1..stride).map(move |len| (stride, len))) {
        let members =
            vec![(0, len as usize / 2, char()), (len / 2 + 1, (len as usize).div_ceil(2), char())];
        let one_run = Plan::Struct(vec![(0, len as usize, char())]);
        for item in [one_run, Plan::Struct(members)] {
            let plan = Plan::Resized(0, stride, item.into());
            let [from, to] = [6, 1 << 40].map(|seed| Array::new(&plan, 67, seed).unwrap());
            let expected = to.after_unpacking(0, &from.packed()).unwrap();
            to.buffer.copy_from(&from.buffer);
            assert_eq!(to.memory, expected, "{plan:?}");
        }
    }
}

#[test]
fn a_deep_type_needs_no_stack() {
    const DEPTH: usize = 20_000;
    let check = || {
        let mut deep = Shared::new(named("MPI_BYTE").strided(100, 2).unwrap());
        for level in 0..DEPTH {
            let last = named(["MPI_CHAR", "MPI_SHORT"][level % 2]);
            let blocks = [(0, &deep), (deep.extent() + 1, last)]
                .map(|(displacement, datatype)| Block { displacement, count: 1, datatype });
            let next = Datatype::structure(&blocks).unwrap();
            let mut recipe = Recipe::new(Combiner::Struct);
            recipe.datatypes.push(deep);
            deep = Shared::new(next.with_recipe(recipe));
        }
        assert_eq!(deep.runs(0, deep.size()).count(), 100 + DEPTH);
        assert_eq!(deep.remeasure(103, Measure::Bytes, Measure::Elements), Some(102));
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_huge_type_is_not_flattened() {
    let mut huge = named("MPI_SHORT_INT").duplicate();
    for _ in 0..3 {
        huge = huge.strided(100_000, huge.extent() + 8).unwrap();
    }
    assert_eq!(huge.measure(Measure::Elements), 2 * 10_usize.pow(15));
    let last = Run { offset: huge.extent() - 4, len: 4 };
    assert_eq!(huge.runs(huge.size() - 4, 4).collect::<Vec<_>>(), [last]);
}

#[test]
fn overflow_is_refused() {
    let int = named("MPI_INT");
    let block = |displacement| Block { displacement, count: 1, datatype: int };
    let results = [
        int.strided(1 << 61, 0),
        int.strided(3, isize::MAX / 2),
        int.resized(1, isize::MAX),
        Datatype::structure(&[block(isize::MIN), block(0)]),
        int.subarray(&[Slice { size: 1 << 31, start: 0, len: 1 }; 2], Order::C),
    ];
    assert!(
        results.into_iter().all(|result| result.is_err_and(|error| error.class() == Class::Arg))
    );
}

#[test]
fn markers_set_a_structs_bounds() {
    let blocks = [(-3, "MPI_LB"), (0, "MPI_INT"), (6, "MPI_UB")]
        .map(|(displacement, name)| Block { displacement, count: 1, datatype: named(name) });
    assert_eq!(Datatype::structure(&blocks).unwrap().bounds(), Bounds { lower: -3, upper: 6 });
}

/// Converts one value, given as a number, between two representations.
fn convert(name: &str, from: (Representation, u128), to: Representation) -> Result<u128, Class> {
    let size = |side: Representation| match side == EXTERNAL32 {
        true => named(name).measure(Measure::External32Bytes),
        false => named(name).size(),
    };
    let (mut input, mut output) = (from.1.to_le_bytes(), [0; 16]);
    let (input, out) = (&mut input[..size(from.0)], &mut output[..size(to)]);
    from.0.is_big_endian().then(|| input.reverse());
    named(name).convert(0, (from.0, input), (to, out)).map_err(|error| error.class())?;
    to.is_big_endian().then(|| out.reverse());
    Ok(u128::from_le_bytes(output))
}

const X86: Representation = Representation::X86_64;
const EXTERNAL32: Representation = Representation::EXTERNAL32;

#[test]
fn external32_narrows_only_what_fits() {
    let minus = |magnitude: u64| magnitude.wrapping_neg().into();
    for (name, native, external) in [
        ("MPI_LONG", minus(2), Ok(0xffff_fffe)),
        ("MPI_LONG", minus(1 << 31), Ok(0x8000_0000)),
        ("MPI_LONG", 1 << 31, Err(Class::Conversion)),
        ("MPI_UNSIGNED_LONG", 0xffff_ffff, Ok(0xffff_ffff)),
        ("MPI_UNSIGNED_LONG", 1 << 32, Err(Class::Conversion)),
        ("MPI_WCHAR", 0xfffd, Ok(0xfffd)),
        ("MPI_WCHAR", 0x1_f600, Err(Class::Conversion)),
    ] {
        assert_eq!(convert(name, (X86, native), EXTERNAL32), external);
        if let Ok(external) = external {
            assert_eq!(convert(name, (EXTERNAL32, external), X86), Ok(native));
        }
    }
}

#[test]
fn long_double_rounds_to_nearest_even() {
    const ONE: (u128, u128) = (0x3fff << 112, 0x3fff_8000 << 48);
    const INFINITY: (u128, u128) = (0x7fff << 112, 0x7fff_8000 << 48);
    const HALF_STEP: u128 = 1 << 48;
    let exact = [
        ONE,
        INFINITY,
        (1 << 127, 1 << 79),
        (2 * HALF_STEP, 1),
        (0xc000_4000 << 96, 0xc000_a000 << 48),
    ];
    let rounded = [
        (ONE.0 + HALF_STEP, ONE.1),
        (ONE.0 + HALF_STEP + 1, ONE.1 + 1),
        (ONE.0 + 3 * HALF_STEP, ONE.1 + 2),
        (ONE.0 - 1, ONE.1),
        (HALF_STEP, 0),
        ((1 << 112) - 1, 0x0001_8000 << 48),
        (INFINITY.0 - 1, INFINITY.1),
        (INFINITY.0 + 1, INFINITY.1 | 1 << 62),
    ];
    for (binary128, x87) in exact {
        assert_eq!(
            convert("MPI_LONG_DOUBLE", (X86, x87 | 0xdead << 90), EXTERNAL32),
            Ok(binary128)
        );
    }
    for (binary128, x87) in exact.into_iter().chain(rounded) {
        assert_eq!(convert("MPI_LONG_DOUBLE", (EXTERNAL32, binary128), X86), Ok(x87));
    }
}
