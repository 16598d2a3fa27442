//! Random datatypes, each beside its type map spelled out as the standard defines it.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{
    Block, Bounds, Datatype, Distribution, Element, Kind, Measure, Order, PREDEFINED_NAMES,
    Partition, Slice,
};
use crate::sync::Shared;

/// A type of more elements is left as it is by further constructors.
const LARGEST_PART: usize = 200;

pub fn named(name: &str) -> &'static Shared<Datatype> {
    Datatype::named(name).unwrap()
}

#[derive(Clone, Debug)]
pub enum Plan {
    Named(&'static str),
    Vector {
        count: usize,
        block: usize,
        stride: isize,
        part: Box<Plan>,
    },
    /// Displacements are in extents, so that blocks often touch.
    Indexed(Vec<(isize, usize)>, Box<Plan>),
    Struct(Vec<(isize, usize, Plan)>),
    Resized(isize, isize, Box<Plan>),
    Subarray(Vec<Slice>, Order, Box<Plan>),
    Darray(usize, Vec<Partition>, Order, Box<Plan>),
}

#[derive(Clone, Default)]
pub struct TypeMap {
    pub elements: Vec<(isize, Element)>,
    pub bounds: Option<(isize, isize)>,
}

pub fn plans() -> impl Strategy<Value = Plan> {
    let data = &PREDEFINED_NAMES[..PREDEFINED_NAMES.len() - 2];
    let common = &["MPI_CHAR", "MPI_INT", "MPI_DOUBLE"][..];
    let leaves = prop_oneof![select(data), select(common)].prop_map(Plan::Named);
    leaves.prop_recursive(5, 24, 2, |plan| {
        let part = || plan.clone().prop_map(Box::new);
        let count = || prop_oneof![4 => 0..5_usize, 1 => 5..90_usize];
        let stride = prop_oneof![-100..200_isize, (0..6_u32).prop_map(|shift| 1 << shift)];
        let order = || select(&[Order::C, Order::Fortran][..]);
        let block = |lengths| (-40..120_isize, lengths);
        let blocks = prop_oneof![
            vec(block(0..4_usize), 0..6),
            vec(block(1..2), 0..50),
            vec(block(1..4), 30..50)
        ];
        let member = ((-8..24_isize).prop_map(|words| 4 * words), 0..4_usize, plan.clone());
        prop_oneof![
            (count(), count(), stride, part()).prop_map(|(count, block, stride, part)| {
                Plan::Vector { count, block: block.min(200 / count.max(1)), stride, part }
            }),
            (blocks, part()).prop_map(|(blocks, part)| Plan::Indexed(blocks, part)),
            vec(member, 0..5).prop_map(Plan::Struct),
            (-16..16_isize, -20..80_isize, part())
                .prop_map(|(lower, extent, part)| Plan::Resized(lower, extent, part)),
            (vec(slices(), 1..4), order(), part())
                .prop_map(|(slices, order, part)| Plan::Subarray(slices, order, part)),
            (0..36_usize, vec(partitions(), 1..3), order(), part()).prop_map(
                |(rank, grid, order, part)| {
                    let processes: usize = grid.iter().map(|axis| axis.processes).product();
                    Plan::Darray(rank % processes, grid, order, part)
                }
            ),
        ]
    })
}

fn slices() -> impl Strategy<Value = Slice> {
    (0..2_usize, 0..5_usize, 0..2_usize).prop_map(|(start, len, after)| Slice {
        size: start + len + after,
        start,
        len,
    })
}

fn partitions() -> impl Strategy<Value = Partition> {
    (1..14_usize, 1..4_usize, 0..5, 1..5_usize).prop_map(|(size, processes, choice, block)| {
        let (processes, distribution) = match choice {
            0 => (1, Distribution::None),
            1 => (processes, Distribution::Block(None)),
            2 => (processes, Distribution::Block(Some(size / processes + block))),
            3 => (processes, Distribution::Cyclic(None)),
            _ => (processes, Distribution::Cyclic(Some(block))),
        };
        Partition { size, processes, distribution }
    })
}

impl Plan {
    pub fn build(&self) -> (Datatype, TypeMap) {
        let (old, map) = match self {
            Self::Named(name) => return (named(name).duplicate(), TypeMap::named(named(name))),
            Self::Struct(members) => return build_struct(members),
            Self::Vector { part, .. }
            | Self::Indexed(_, part)
            | Self::Resized(.., part)
            | Self::Subarray(.., part)
            | Self::Darray(.., part) => part.build(),
        };
        let extent = map.extent();
        let void = map.elements.is_empty() && map.bounds.unwrap_or_default() == (0, 0);
        let (datatype, map) = match *self {
            Self::Vector { count, block, stride, .. } if void => {
                (old.vector(count, block, stride), map)
            }
            Self::Vector { count, block, stride, .. } if map.elements.len() <= LARGEST_PART => {
                let blocks = (0..count as isize).map(|index| (index * stride, block, &map));
                (old.vector(count, block, stride), TypeMap::of(blocks))
            }
            Self::Indexed(ref blocks, _) if map.elements.len() <= LARGEST_PART => (
                old.indexed(blocks.iter().map(|&(index, count)| Ok((index * extent, count)))),
                TypeMap::of(blocks.iter().map(|&(index, count)| (index * extent, count, &map))),
            ),
            Self::Resized(lower, extent, _) => (
                old.resized(lower, extent),
                TypeMap { bounds: Some((lower, lower + extent)), ..map },
            ),
            Self::Subarray(ref slices, order, _) if map.elements.len() <= LARGEST_PART => {
                let axes = slices.iter().map(|&Slice { size, start, len }| {
                    (0..size).map(|index| (start..start + len).contains(&index)).collect()
                });
                (old.subarray(slices, order), map.array(axes.collect(), order))
            }
            Self::Darray(rank, ref grid, order, _) if map.elements.len() <= LARGEST_PART => {
                let axes = grid.iter().enumerate().map(|(axis, partition)| {
                    let inner: usize = grid[axis + 1..].iter().map(|axis| axis.processes).product();
                    let coordinate = rank / inner % partition.processes;
                    (0..partition.size).map(|index| owner(partition, index) == coordinate).collect()
                });
                (old.darray(rank, grid, order), map.array(axes.collect(), order))
            }
            _ => (Ok(old), map),
        };
        (datatype.unwrap(), map)
    }
}

fn build_struct(members: &[(isize, usize, Plan)]) -> (Datatype, TypeMap) {
    let parts: Vec<_> =
        members.iter().map(|(at, count, plan)| (*at, *count, plan.build())).collect();
    let blocks: Vec<_> = parts
        .iter()
        .map(|&(displacement, count, (ref datatype, _))| Block { displacement, count, datatype })
        .collect();
    let datatype = Datatype::structure(&blocks).unwrap();
    let mut map = TypeMap::of(parts.iter().map(|(at, count, (_, map))| (*at, *count, map)));
    let alignment = map.elements.iter().map(|(_, element)| element.scalar.alignment()).max();
    while map.extent() % alignment.unwrap_or(1) as isize != 0 {
        map.bounds.as_mut().unwrap().1 += 1;
    }
    (datatype, map)
}

fn owner(&Partition { size, processes, distribution }: &Partition, index: usize) -> usize {
    match distribution {
        Distribution::None => 0,
        Distribution::Block(block) => index / block.unwrap_or(size.div_ceil(processes)),
        Distribution::Cyclic(block) => index / block.unwrap_or(1) % processes,
    }
}

impl TypeMap {
    fn named(datatype: &Datatype) -> Self {
        let kind = datatype.kind().unwrap();
        let mut elements = vec![(0, kind.element())];
        if let Kind::Pair(value, location) = kind {
            elements.push((value.size().max(location.size()) as isize, Element::single(location)));
        }
        Self { elements, bounds: Some((0, datatype.extent())) }
    }

    /// Takes displacements, counts and types.
    pub fn of<'a>(blocks: impl IntoIterator<Item = (isize, usize, &'a Self)>) -> Self {
        let mut joined = Self::default();
        for (displacement, count, part) in blocks {
            for origin in (0..count as isize).map(|item| displacement + item * part.extent()) {
                joined.elements.extend(part.elements.iter().map(|&(at, kind)| (origin + at, kind)));
                let (lower, upper) = part.bounds.unwrap_or_default();
                let (lower, upper) = (origin + lower, origin + upper);
                let (least, most) = joined.bounds.unwrap_or((lower, upper));
                joined.bounds = Some((least.min(lower), most.max(upper)));
            }
        }
        joined
    }

    /// The items of an array whose index is marked on every axis.
    fn array(&self, mut axes: Vec<Vec<bool>>, order: Order) -> Self {
        if order == Order::Fortran {
            axes.reverse();
        }
        let marks = axes.iter().fold(vec![true], |outer, axis| {
            outer.iter().flat_map(|&outer| axis.iter().map(move |&inner| outer && inner)).collect()
        });
        let blocks = (0..).zip(&marks).map(|(at, &mark)| (at * self.extent(), mark.into(), self));
        Self { bounds: Some((0, marks.len() as isize * self.extent())), ..Self::of(blocks) }
    }

    pub fn extent(&self) -> isize {
        self.bounds.map_or(0, |(lower, upper)| upper - lower)
    }

    /// The displacement of each packed byte.
    pub fn bytes(&self) -> Vec<isize> {
        let bytes =
            |&(at, element): &(isize, Element)| at..at + element.measure(Measure::Bytes) as isize;
        self.elements.iter().flat_map(bytes).collect()
    }

    pub fn true_bounds(&self) -> Bounds {
        let bytes = self.bytes();
        let lower = bytes.iter().copied().min().unwrap_or(0);
        Bounds { lower, upper: bytes.iter().max().map_or(0, |last| last + 1) }
    }
}
