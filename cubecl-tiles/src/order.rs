//! Which tile of the output a cube computes.

use cubecl::prelude::*;
use cubecl::schedule::cluster_rank;
use cubecl::tma::TensorMap;
use cubecl_runtime::{Error, Result};

use crate::groups;
use crate::matrix::Matrix;

/// The outputs that a cube computes at a time, and how a cluster's cubes lie beside each other.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The rows of a cube's tile.
    pub m: usize,
    /// Its columns.
    pub n: usize,
    /// The cubes of a cluster along M, which share their right operand.
    pub down: usize,
    /// Those along N, which share their left operand.
    pub across: usize,
}

#[cube]
impl Tiling {
    /// Tiles of `m × n`, without clusters.
    pub fn new(m: usize, n: usize) -> Self {
        Self { m, n, down: 1, across: 1 }
    }

    /// The cubes in a cluster.
    pub fn cluster(self) -> usize {
        self.down * self.across
    }

    /// The rows and columns of a whole cluster's tile.
    pub fn span(self) -> [usize; 2] {
        [self.m * self.down, self.n * self.across]
    }

    /// How many cubes of the cluster are above this one, and how many to its left.
    pub fn place(self) -> (usize, usize) {
        (cluster_rank() % self.down, cluster_rank() / self.down)
    }
}

/// One of a matrix's two axes.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The one that counts rows.
    Rows,
    /// The one that counts columns.
    Columns,
}

/// The rows of the output that are finished before those below them. The tiles that are under way at
/// once then share their operands in the L2 cache.
const BAND: usize = 2048;

/// Sides and numbers of tiles stay below this, so that kernels count them in 32 bits.
const LIMIT: usize = 1 << 29;

/// The order in which clusters take the tiles of an output, on the host.
///
/// Tiles are numbered down a band of rows and then across it, and bands alternate in direction.
#[derive(Clone, Debug)]
pub struct TileOrder {
    tiling: Tiling,
    bands: Bands,
    batch_sizes: [Option<u32>; 2],
    count: u32,
    /// For groups, each tile's place, and the axis that the groups lie along.
    table: Option<(TensorHandle, Axis)>,
}

/// The launch argument for an [`Order`].
pub type OrderArgument<'a> = OrderLaunch<
    Tiling,
    Bands,
    [Option<u32>; 2],
    u32,
    Option<cubecl_runtime::TensorLines<'a>>,
    Option<Axis>,
>;

impl TileOrder {
    /// Whether an output of `batch` matrices of `m × n` is small enough: its sides and its tiles must
    /// each number less than 2^29.
    pub fn fits(tiling: Tiling, [batch, m, n]: [usize; 3]) -> bool {
        let [rows, columns] = tiling.span().map(|side| side.max(1));
        let count = batch.saturating_mul(m.div_ceil(rows)).saturating_mul(n.div_ceil(columns));
        m.max(n).max(count) < LIMIT
    }

    /// The order for an output of shape `[batch axes…, m, n]`.
    pub fn new(tiling: Tiling, shape: &[usize]) -> Result<Self> {
        let refuse = |why| {
            Err(Error::invalid_argument(
                "shape",
                format!("cannot cut {shape:?} by {tiling:?}: {why}"),
            ))
        };
        let [batch_axes @ .., m, n] = shape else { return refuse("it needs two axes") };
        let ([rows, columns], batch) = (
            tiling.span(),
            batch_axes.iter().fold(1, |all: usize, &size| all.saturating_mul(size)),
        );
        if rows == 0 || columns == 0 {
            return refuse("a tile is empty");
        }
        if !Self::fits(tiling, [batch, *m, *n]) {
            return refuse("its sides and its tiles must each number less than 2^29");
        }
        let bands = Bands {
            rows: m.div_ceil(rows) as u32,
            columns: n.div_ceil(columns) as u32,
            height: BAND.div_ceil(rows).min(m.div_ceil(rows)) as u32,
        };
        let size = |back: usize| {
            (batch_axes.len() > back).then(|| batch_axes[batch_axes.len() - back] as u32)
        };
        let count = (batch * bands.rows as usize * bands.columns as usize) as u32;
        Ok(Self { tiling, bands, batch_sizes: [size(2), size(1)], count, table: None })
    }

    /// The order for an output of `m × n` whose rows or columns fall into consecutive groups, of
    /// which no tile spans two. A tile's [`Corner::batch`] is its group.
    ///
    /// `sizes` has one axis, of any integer type, and may hold zeros. It is read by a small kernel,
    /// which this queues, and which panics if the groups do not fit. What follows them gets no tile.
    pub fn grouped(
        client: &ComputeClient,
        tiling: Tiling,
        sides: [usize; 2],
        (sizes, axis): (&TensorHandle, Axis),
    ) -> Result<Self> {
        groups::check(sizes)?;
        // Each group may end inside a tile.
        let (along, span) = (axis as usize, tiling.span());
        let mut padded = sides;
        padded[along] = sides[along].saturating_add(
            sizes.len().min(sides[along]).saturating_mul(span[along].saturating_sub(1)),
        );
        let order = Self::new(tiling, &padded)?;
        let others = [order.bands.columns, order.bands.rows][along];
        let numbers = groups::Numbers {
            len: sides[along] as u32,
            side: span[along] as u32,
            others,
            band: BAND.div_ceil(span[along]) as u32,
        };
        let table = groups::list_tiles(client, sizes, numbers, order.count as usize)?;
        Ok(Self { table: Some((table, axis)), ..order })
    }

    /// How the tiles are cut.
    pub fn tiling(&self) -> Tiling {
        self.tiling
    }

    /// The number of clusters' tiles. With groups it is the most that there can be.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    pub(crate) fn has_groups(&self) -> bool {
        self.table.is_some()
    }

    /// What to pass for a kernel's [`Order`].
    pub fn argument(&self) -> OrderArgument<'_> {
        OrderLaunch {
            tiling: self.tiling,
            bands: self.bands,
            batch_sizes: self.batch_sizes,
            count: self.count,
            table: self.table.as_ref().map(|(table, _)| table.lines(4)),
            grouped: self.table.as_ref().map(|&(_, axis)| axis),
        }
    }
}

/// The tiles of one matrix.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub struct Bands {
    pub(crate) rows: u32,
    pub(crate) columns: u32,
    /// The rows of tiles in a band.
    pub(crate) height: u32,
}

/// It cannot panic.
#[cube]
pub(crate) fn div_rem(number: u32, divisor: u32) -> (u32, u32) {
    (number / divisor.max(1), number % divisor.max(1))
}

#[cube]
impl Bands {
    /// How many tiles are above the one with this number, and how many to its left.
    pub(crate) fn place(self, index: u32) -> (u32, u32) {
        let (band, index) = div_rem(index, self.height * self.columns);
        let (step, row) = div_rem(index, self.height.min(self.rows - band * self.height));
        (band * self.height + row, select(band % 2 == 0, step, self.columns - 1 - step))
    }
}

/// A [`TileOrder`] as a kernel's parameter.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Order<'a> {
    #[comptime]
    pub(crate) tiling: Tiling,
    pub(crate) bands: Bands,
    /// The sizes of the last two batch axes, where another comes before them.
    pub(crate) batch_sizes: [Option<u32>; 2],
    pub(crate) count: u32,
    pub(crate) table: Option<&'a Tensor<Line<u32>>>,
    #[comptime]
    pub(crate) grouped: Option<Axis>,
}

#[cube]
impl Order<'_> {
    /// How the tiles are cut, which is a comptime value.
    pub fn tiling(&self) -> Tiling {
        self.tiling
    }

    /// This cube's part of the cluster's tile with this number, if there is one.
    pub fn corner(&self, index: u32) -> Option<Corner> {
        let (corner, exists) = match self.table {
            Some(table) => self.listed(table, index),
            None => (self.computed(index), index < self.count),
        };
        let (tiling, (down, across)) = (self.tiling, self.tiling.place());
        exists.then_some(corner.moved(down * tiling.m, across * tiling.n))
    }

    fn computed(&self, index: u32) -> Corner {
        let (batch, index) = div_rem(index, self.bands.rows * self.bands.columns);
        let ((row, column), [rows, columns]) = (self.bands.place(index), self.tiling.span());
        let split = |rest: u32, size: Option<u32>| size.map_or((0, rest), |it| div_rem(rest, it));
        let (rest, last) = split(batch, self.batch_sizes[1]);
        let (first, middle) = split(rest, self.batch_sizes[0]);
        let (row, column) = (row * rows as u32, column * columns as u32);
        Corner { batch, row, column, along: [first, middle, last], ends: (None, None) }
    }

    fn listed(&self, table: &Tensor<Line<u32>>, index: u32) -> (Corner, bool) {
        let [batch, start, end, other] =
            crate::load_or_zero(table, index as usize, true).to_array();
        let [rows, columns] = self.tiling.span();
        let (row, column, ends) = match self.grouped {
            Some(Axis::Columns) => (other * rows as u32, start, (None, Some(end))),
            _ => (start, other * columns as u32, (Some(end), None)),
        };
        (Corner { batch, row, column, along: [0, 0, batch], ends }, start < end)
    }
}

/// Where a tile starts.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Corner {
    /// Its matrix, with the last batch axis counting fastest, or its group.
    pub batch: u32,
    /// Its first row.
    pub row: u32,
    /// Its first column.
    pub column: u32,
    /// `batch` along each of the last three batch axes.
    along: [u32; 3],
    /// The row or the column before which its group ends.
    ends: (Option<u32>, Option<u32>),
}

#[cube]
impl Corner {
    /// A corner for a kernel with an order of its own, in an output with two batch axes. The second of
    /// those has `size` entries.
    pub fn new([first, second]: [u32; 2], size: u32, row: u32, column: u32) -> Self {
        let (batch, along) = (first * size + second, [0, first, second]);
        Self { batch, row, column, along, ends: (None, None) }
    }

    /// The same in a group of rows that ends before `end`. Only a lined output stops there.
    pub fn with_row_end(self, end: u32) -> Self {
        Self { ends: (Some(end), self.ends.1), ..self }
    }

    /// The corner that is this far down and across.
    pub fn moved(self, rows: usize, columns: usize) -> Self {
        Self { row: self.row + rows as u32, column: self.column + columns as u32, ..self }
    }

    /// Whether it lies after the end of its group.
    pub fn is_past_group(self) -> bool {
        self.ends.0.is_some_and(|end| self.row >= end)
            || self.ends.1.is_some_and(|end| self.column >= end)
    }

    /// The row and the column before which its group ends, in an output with these sides.
    pub fn limits(self, sides: (usize, usize)) -> (usize, usize) {
        let clip = |len: usize, end: Option<u32>| end.map_or(len, |end| len.min(end as usize));
        (clip(sides.0, self.ends.0), clip(sides.1, self.ends.1))
    }

    /// This tile's matrix of an output, without what follows the tile's group.
    pub fn matrix<T>(self, out: &Tensor<T>) -> Matrix {
        let matrix = Matrix::of(out, self.batch as usize);
        let (rows, columns) = self.limits((matrix.rows, matrix.columns));
        Matrix { rows, columns, ..matrix }
    }

    /// The coordinates of an element of this tile's matrix, in a tensor with up to three batch axes.
    /// One of size 1 repeats.
    pub fn coordinates<T: Element>(self, tensor: &TensorMap<T>, row: u32, column: u32) -> [u32; 5] {
        let along = |axis: usize| match (tensor.rank() + axis).checked_sub(5) {
            Some(own) => self.along[axis].min(tensor.shape(own) as u32 - 1),
            None => 0,
        };
        [along(0), along(1), along(2), row, column]
    }
}
