//! The ranks that run an algorithm together, and the trees that join them.

use std::iter::successors;

/// Some ranks of a team, numbered by place.
#[derive(Clone, Copy)]
pub(super) struct Circle<'team> {
    /// `None` if the list would be 0, 1, 2 and so on.
    list: Option<&'team [u32]>,
    first: usize,
    stride: usize,
    pub size: usize,
    /// Our place.
    pub me: usize,
}

impl<'team> Circle<'team> {
    #[inline(always)]
    pub fn all(size: usize, me: usize) -> Self {
        Self { list: None, first: 0, stride: 1, size, me }
    }

    pub fn listed(ranks: &'team [u32], me: usize) -> Self {
        Self { list: Some(ranks), ..Self::all(ranks.len(), me) }
    }

    /// Places count on around the circle.
    pub fn rank(self, place: usize) -> usize {
        let index = (self.first + place * self.stride) % (self.size * self.stride);
        self.list.map_or(index, |list| list[index] as usize)
    }

    /// The same ranks, turned so that `place` comes first.
    pub fn starting_at(self, place: usize) -> Self {
        let me = (self.me + self.size - place) % self.size;
        Self { first: self.first + place * self.stride, me, ..self }
    }

    /// Those that are a multiple of `step` places from us. It divides the size.
    pub fn every(self, step: usize) -> Self {
        Self {
            first: self.first + self.me % step * self.stride,
            stride: self.stride * step,
            size: self.size / step,
            me: self.me / step,
            ..self
        }
    }

    /// The other places, starting after ours so that not everyone addresses the same one first.
    pub fn others(self) -> impl Iterator<Item = usize> + Clone {
        (self.me + 1..self.size).chain(0..self.me)
    }

    /// In the k-nomial tree that hangs from place 0, a place's parent lacks its lowest nonzero digit.
    pub fn parent(self, radix: usize) -> Option<usize> {
        let mut spans = powers(radix, self.size).map(|power| self.me % (power * radix));
        spans.find(|&low| low > 0).map(|low| self.me - low)
    }

    /// In rising order. Each child's subtree holds the places up to the next child.
    pub fn children(self, radix: usize) -> Vec<usize> {
        powers(radix, self.size)
            .take_while(|power| self.me.is_multiple_of(power * radix))
            .flat_map(|power| (1..radix).map(move |digit| self.me + digit * power))
            .filter(|&child| child < self.size)
            .collect()
    }
}

/// The powers of `radix` below `limit`.
pub(super) fn powers(radix: usize, limit: usize) -> impl Iterator<Item = usize> {
    successors(Some(1), move |power| Some(power * radix)).take_while(move |&power| power < limit)
}
