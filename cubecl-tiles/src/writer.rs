//! From a plane's sums to the output, by way of *slabs* of 16 rows in shared memory.
//!
//! Each plane has slabs of its own, so no other waits for it.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::{self, TensorMap};
use cubecl_runtime::TensorLinesMut;

use crate::matrix::{Matrix, load_or_zero};
use crate::order::{Corner, Tiling};

/// The fragments in the widest slab.
const MOST_FRAGMENTS: usize = 4;

/// The shared memory that a [`Writer`] takes, for slabs of up to `width` columns of this type.
pub fn slab_bytes(tiling: Tiling, width: usize, output: DType) -> usize {
    2 * tiling.m * slab_width(tiling, width) * output.size()
}

#[cube]
fn slab_width(tiling: Tiling, most: usize) -> usize {
    1 << tiling.n.min(most).min(16 * MOST_FRAGMENTS).ilog2()
}

/// An output of shape `[batch axes…, m, n]` as a kernel's parameter. Pass [`mapped_output`] or
/// [`lined_output`] for it.
#[cube(launch)]
pub struct Output<'a, O: Numeric> {
    mapped: Option<&'a mut TensorMap<O>>,
    lined: Option<&'a mut Tensor<Line<O>>>,
    /// Whether those lines run down the columns.
    #[comptime]
    is_transposed: bool,
}

/// The launch argument for an [`Output`].
pub type OutputArgument<'a> =
    OutputLaunch<Option<&'a mut TensorHandle>, Option<TensorLinesMut<'a>>, bool>;

/// The faster form, for an output that can be a tensor map, is not read, and has no groups.
pub fn mapped_output(out: &mut TensorHandle) -> OutputArgument<'_> {
    OutputLaunch { mapped: Some(out), lined: None, is_transposed: false }
}

/// The form for any output, in lines of up to 16 bytes along its contiguous axis. If groups lie along
/// that axis, or if there is none, the width is 1.
pub fn lined_output(out: &mut TensorHandle, width: usize) -> OutputArgument<'_> {
    let is_transposed = matches!(out.strides(), [.., rows, columns] if rows < columns);
    OutputLaunch { mapped: None, lined: Some(out.lines_mut(width)), is_transposed }
}

/// Finishes and stores the sums of a cube's warpgroups, leaving out what lies past an edge.
#[cube]
pub struct Writer<'a, O: Numeric> {
    out: Output<'a, O>,
    /// Two for each plane, which fills one while the other is stored.
    slabs: Tiles<O>,
}

#[cube]
impl<'a, O: Numeric> Writer<'a, O> {
    /// Allocates slabs of up to `width` columns, from 16 to 64, for a cube's tiles. Those with rows of 128
    /// bytes are the fastest, and narrower ones leave more room for stages.
    pub fn new(out: Output<'a, O>, tiling: Tiling, width: usize) -> Self {
        let is_transposed =
            out.mapped.as_ref().map_or(out.is_transposed, |map| map.is_transposed());
        let width = slab_width(tiling, width);
        let slabs = Tiles::<O>::with_layout(tiling.m / 8, 16, width, is_transposed);
        if let Some(map) = &out.mapped
            && UNIT_POS == 32
        {
            map.prefetch(slabs.get(0));
        }
        Self { out, slabs }
    }

    /// A writer through the same slabs, for another output of the same form and layout. The two must
    /// write the same number of columns, and one [`Writer::drain`] serves both.
    pub fn beside<'b>(&self, out: Output<'b, O>) -> Writer<'b, O> {
        Writer { out, slabs: self.slabs }
    }

    /// Writes a plane's 16 rows, which start at `corner` and have a comptime number of `columns`.
    ///
    /// `fragment(index)` gives the 16 columns from `16 * index` on, and is called once for each.
    pub fn write(
        &mut self,
        plane: usize,
        corner: Corner,
        columns: usize,
        fragment: impl Fn(usize) -> Fragment<O>,
    ) {
        self.write_parts(plane, corner, (columns, false), |index, _| fragment(index));
    }

    /// As [`Writer::write`], where the function also gets what the output holds there, or zeros past
    /// its edges. The output must be lined.
    pub fn update(
        &mut self,
        plane: usize,
        corner: Corner,
        columns: usize,
        fragment: impl Fn(usize, Fragment<O>) -> Fragment<O>,
    ) {
        self.write_parts(plane, corner, (columns, true), |index, block| {
            fragment(index, Fragment::load(block))
        });
    }

    /// Waits until the slabs are no longer read. Each plane that wrote calls it before it ends.
    pub fn drain(&self) {
        if self.out.mapped.is_some() && tma::elect() {
            tma::wait_stores(0);
        }
    }

    fn write_parts(
        &mut self,
        plane: usize,
        corner: Corner,
        (columns, reads): (usize, bool),
        fragment: impl Fn(usize, Tile<O>) -> Fragment<O>,
    ) {
        let width = self.slabs.get(0).columns();
        let (parts, fragments) = (columns.div_ceil(width), width / 16);
        let mut latest = [Fragment::new(O::ZERO); MOST_FRAGMENTS];
        #[unroll]
        for part in 0..parts {
            // The last slab ends with the tile, so it may repeat some of the one before.
            let first = (part * fragments).min(columns / 16 - fragments);
            let repeated = 16 * (part * fragments - first);
            let (slab, corner) =
                (self.slabs.get(2 * plane + part % 2), corner.moved(0, 16 * first));
            if self.out.mapped.is_some() && tma::elect() {
                // After an odd number of parts, the latest store is from the first slab.
                tma::wait_stores(if part == 0 { 1 - parts % 2 } else { 1 });
            }
            sync_plane();
            if reads {
                let out = self.out.lined.as_ref().expect("only a lined output can be updated");
                Lines::new(slab, corner, repeated, out).load(out);
                sync_plane();
            }
            #[unroll]
            for index in first..first + fragments {
                let block = slab.block(0, index - first, 16, 16);
                if index >= part * fragments {
                    latest[index % fragments] = fragment(index, block);
                }
                if reads {
                    sync_plane();
                }
                latest[index % fragments].store(block);
            }
            self.store(slab, corner, repeated);
        }
    }

    fn store(&mut self, slab: Tile<O>, corner: Corner, repeated: usize) {
        if let Some(map) = &mut self.out.mapped {
            tma::fence();
            sync_plane();
            if tma::elect() {
                map.store(slab, corner.coordinates(map, corner.row, corner.column));
                tma::commit_stores();
            }
        } else {
            let out = self.out.lined.as_mut().unwrap();
            sync_plane();
            Lines::new(slab, corner, repeated, out).store(out);
        }
    }
}

/// A slab and its place in a lined output, both turned so that lines run along rows. Neighbouring units
/// move neighbouring lines.
#[cube]
struct Lines<O: Numeric> {
    slab: Tile<O>,
    matrix: Matrix,
    corner: (usize, usize),
    /// The first rows and columns of the slab, which the one before has moved.
    repeated: (usize, usize),
    width: usize,
}

#[cube]
impl<O: Numeric> Lines<O> {
    fn new(slab: Tile<O>, corner: Corner, repeated: usize, out: &Tensor<Line<O>>) -> Self {
        let (matrix, width) = (corner.matrix(out), out.line_size());
        let (row, column) = (corner.row as usize, corner.column as usize);
        if slab.is_transposed() {
            let (slab, matrix) = (slab.transposed(), matrix.transposed());
            return Self { slab, matrix, corner: (column, row), repeated: (repeated, 0), width };
        }
        Self { slab, matrix, corner: (row, column), repeated: (0, repeated), width }
    }

    /// How many rounds a unit takes, and how many lines it has under way in each.
    fn rounds(&self) -> (usize, usize) {
        let lines = self.slab.rows() * self.slab.columns() / (32 * self.width);
        (lines / lines.min(8), lines.min(8))
    }

    /// The row and the line in the slab of a unit's `turn`th line, its index in the output, and
    /// whether it is to be moved.
    fn place(&self, turn: usize) -> (usize, usize, usize, bool) {
        let (across, line) = (self.slab.columns() / self.width, turn * 32 + UNIT_POS as usize % 32);
        let (down, along) = (line / across % self.slab.rows(), line % across);
        let (row, column) = (self.corner.0 + down, self.corner.1 + along * self.width);
        let is_new = (down >= self.repeated.0) & (along * self.width >= self.repeated.1);
        (
            down,
            along,
            self.matrix.index(row, column) / self.width,
            is_new & self.matrix.contains(row, column),
        )
    }

    fn load(&self, out: &Tensor<Line<O>>) {
        let (rounds, together) = self.rounds();
        for round in 0..rounds {
            let mut old = Array::<O>::new_lined(together, self.width);
            #[unroll]
            for turn in 0..together {
                let (_, _, index, exists) = self.place(round * together + turn);
                old[turn] = load_or_zero(out, index, exists);
            }
            #[unroll]
            for turn in 0..together {
                let (down, along, ..) = self.place(round * together + turn);
                self.slab.set_line(down, along, old[turn]);
            }
        }
    }

    fn store(&self, out: &mut Tensor<Line<O>>) {
        let (rounds, together) = self.rounds();
        for round in 0..rounds {
            #[unroll]
            for turn in 0..together {
                let (down, along, index, exists) = self.place(round * together + turn);
                let line = self.slab.get_line(down, along, self.width);
                if exists & (index < out.len()) {
                    out[index] = line;
                }
            }
        }
    }
}
