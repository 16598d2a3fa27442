//! Cartesian grids, whose ranks count in row-major order.

#[derive(Clone, Copy)]
pub struct Dimension {
    pub size: usize,
    pub periodic: bool,
}

impl Dimension {
    /// `None` beyond the end of a dimension that does not wrap round.
    pub fn wrap(self, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.size as i64);
        (self.periodic || wrapped == coordinate).then_some(wrapped as usize)
    }
}

pub struct Grid(pub Vec<Dimension>);

/// The line through one rank along one dimension.
#[derive(Clone, Copy)]
pub struct Axis {
    pub dimension: Dimension,
    pub coordinate: usize,
    /// The rank at coordinate 0.
    origin: usize,
    stride: usize,
}

impl Axis {
    pub fn shifted(self, steps: i64) -> Option<usize> {
        Some(self.origin + self.dimension.wrap(self.coordinate as i64 + steps)? * self.stride)
    }
}

impl Grid {
    pub fn size(&self) -> usize {
        self.0.iter().fold(1, |size, dimension| size.saturating_mul(dimension.size))
    }

    pub fn axes(&self, rank: usize) -> impl Iterator<Item = Axis> {
        self.0.iter().scan(self.size(), move |stride, &dimension| {
            *stride /= dimension.size;
            let coordinate = rank / *stride % dimension.size;
            let origin = rank - coordinate * *stride;
            Some(Axis { dimension, coordinate, origin, stride: *stride })
        })
    }

    /// The grid of the `kept` dimensions that passes through `rank`, and its ranks in this one.
    pub fn slice(&self, rank: usize, kept: impl Iterator<Item = bool>) -> (Self, Vec<usize>) {
        let axes: Vec<_> =
            self.axes(rank).zip(kept).filter_map(|(axis, kept)| kept.then_some(axis)).collect();
        let corner = rank - axes.iter().map(|axis| rank - axis.origin).sum::<usize>();
        let ranks = axes.iter().fold(vec![corner], |starts, axis| {
            let line = |start| (0..axis.dimension.size).map(move |step| start + step * axis.stride);
            starts.into_iter().flat_map(line).collect()
        });
        (Self(axes.iter().map(|axis| axis.dimension).collect()), ranks)
    }
}
