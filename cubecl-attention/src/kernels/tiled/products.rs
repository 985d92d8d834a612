//! The two kinds of matrix product that both passes are made of.
//!
//! Each goes in *steps* of a few terms, whose operands pass through shared memory. Nothing stays there
//! from one step to the next, so tokens of any length fit.

use cubecl::prelude::*;

use super::{Layout, WIDTH};
use crate::kernels::feed::Feed;
use crate::kernels::row::Row;

/// A unit's place among those of its cube, and the cube's shared memory.
#[cube]
pub(super) struct Products {
    layout: Layout,
    tiles: SharedMemory<Line<f32>>,
    /// The steps so far.
    turn: u32,
    own_row: usize,
    pub own_column: usize,
}

#[cube]
impl Products {
    pub fn new(layout: Layout) -> Self {
        let lines = layout.numbers.stages * layout.stage_lines();
        // NVIDIA's cards read lines twice as fast where pairs of nearby units read the same one.
        let (unit, across) = (UNIT_POS as usize, layout.across());
        let (own_row, own_column) = (unit / (2 * across) * 2 + unit % 2, unit / 2 % across);
        let tiles = SharedMemory::<f32>::new_lined(lines, WIDTH);
        Self { layout, tiles, turn: 0, own_row, own_column }
    }

    /// The index in the panel of one of the unit's rows.
    pub fn row(&self, down: usize) -> usize {
        self.own_row + down * self.layout.down()
    }

    /// The index in a block of one of the unit's columns, or that of one of its lines in a token.
    pub fn column(&self, across: usize) -> usize {
        self.own_column + across * self.layout.across()
    }

    /// Where the next step may write. A barrier must lie between that and its reads.
    fn next_stage(&mut self) -> usize {
        let stages = self.layout.numbers.stages as u32;
        if stages == 1 {
            sync_cube();
        }
        self.turn += 1;
        (self.turn % stages) as usize * self.layout.stage_lines()
    }

    /// Writes a number for each of the unit's rows, for all units that have those rows.
    fn share(&mut self, stage: usize, value: impl Fn(usize) -> f32) {
        let start = stage + self.own_column * self.layout.shared_pitch();
        #[unroll]
        for line in 0..self.layout.tall() / WIDTH {
            let slot = start + self.row(line);
            self.tiles[slot] = Line::from_fn(WIDTH, |lane| value(line * WIDTH + lane));
        }
    }

    /// What the unit in a column has shared.
    fn shared(&self, stage: usize, column: usize) -> Line<f32> {
        let start = stage + column * self.layout.shared_pitch();
        let mut lines = Array::<f32>::new_lined(self.layout.tall() / WIDTH, WIDTH);
        #[unroll]
        for line in 0..lines.len() {
            lines[line] = self.tiles[start + self.row(line)];
        }
        Line::from_fn(self.layout.tall(), |lane| lines[lane / WIDTH][lane % WIDTH])
    }

    /// Combines a number of each row among the units that have the row. All get the same bits.
    pub fn reduce(
        &mut self,
        value: impl Fn(usize) -> f32,
        combine: impl Fn(f32, f32) -> f32,
    ) -> Line<f32> {
        let stage = self.next_stage();
        self.share(stage, value);
        sync_cube();
        let mut all = self.shared(stage, 0);
        for column in 1..self.layout.across() {
            all = all.zip_map(self.shared(stage, column), &combine);
        }
        all
    }

    /// The products of the unit's rows with its columns, row by row. All are tokens of `dim` elements.
    /// Each function gives the index of a token's first line, and whether it exists.
    pub fn multiply_pairs<T: Numeric>(
        &mut self,
        (rows, locate_row): (&[Line<T>], impl Fn(usize) -> (usize, bool)),
        (columns, locate_column): (&[Line<T>], impl Fn(usize) -> (usize, bool)),
        dim: usize,
    ) -> Array<f32> {
        let (layout, numbers, lines) = (self.layout, self.layout.numbers, dim / WIDTH);
        let (tall, wide, deep, pitch) =
            (layout.tall(), layout.wide(), layout.across() / WIDTH, layout.token_pitch());
        let mut products = Array::<f32>::new(tall * wide);
        #[unroll]
        for index in 0..tall * wide {
            products[index] = 0.0;
        }
        let mut lefts = Feed::new(rows, numbers.rows, deep);
        let mut rights = Feed::new(columns, numbers.columns, deep);
        lefts.aim(locate_row);
        rights.aim(locate_column);
        lefts.fetch(0, lines);
        rights.fetch(0, lines);
        for step in 0..lines.div_ceil(deep) as u32 {
            let left = self.next_stage();
            let right = left + numbers.rows * pitch;
            lefts.stash(&mut self.tiles, left, pitch);
            rights.stash(&mut self.tiles, right, pitch);
            // After the barrier, the compiler would put off these loads until they are nearly due.
            lefts.fetch((step as usize + 1) * deep, lines);
            rights.fetch((step as usize + 1) * deep, lines);
            sync_cube();
            #[unroll(layout.across() <= layout.unrolled)]
            for line in 0..deep {
                let mut own = Array::<f32>::new_lined(tall, WIDTH);
                #[unroll]
                for down in 0..tall {
                    own[down] = self.tiles[left + self.row(down) * pitch + line];
                }
                #[unroll]
                for across in 0..wide {
                    let other = self.tiles[right + self.column(across) * pitch + line];
                    #[unroll]
                    for index in 0..WIDTH * tall {
                        let (lane, down) = (index / tall, index % tall);
                        products[down * wide + across] += own[down][lane] * other[lane];
                    }
                }
            }
        }
        products
    }

    /// Adds a block's tokens, each times its weight, to the sums of the unit's rows.
    pub fn add_weighted<T: Numeric>(
        &mut self,
        sums: &mut Sums,
        weights: &Array<f32>,
        (tokens, locate): (&[Line<T>], impl Fn(usize) -> (usize, bool)),
    ) {
        let layout = self.layout;
        let (tall, wide, terms) = (layout.tall(), layout.wide(), layout.across());
        let pitch = sums.wide * layout.across();
        let mut feed = Feed::new(tokens, terms, pitch);
        feed.aim(&locate);
        feed.fetch(0, sums.lines);
        for step in 0..wide as u32 {
            let left = self.next_stage();
            let right = left + terms * layout.shared_pitch();
            // A step takes one column from each unit. Constant indices keep the weights in registers.
            #[unroll]
            for across in 0..wide {
                if step == across as u32 {
                    self.share(left, |down| weights[down * wide + across]);
                }
            }
            feed.stash(&mut self.tiles, right, pitch);
            feed.aim(|token| {
                let (start, exists) = locate((step as usize + 1) * terms + token);
                (start, exists & (step + 1 < wide as u32))
            });
            feed.fetch(0, sums.lines);
            sync_cube();
            #[unroll(layout.across() <= layout.unrolled)]
            for term in 0..terms {
                let own = self.shared(left, term);
                #[unroll]
                for across in 0..sums.wide {
                    let line = self.tiles[right + term * pitch + self.column(across)];
                    #[unroll]
                    for down in 0..tall {
                        sums.values[down * sums.wide + across] += line * own[down];
                    }
                }
            }
        }
    }

    /// Stores the sums of one of the unit's rows times a factor.
    pub fn store<O: Numeric>(
        &self,
        (output, entries): (&mut Tensor<Line<O>>, u32),
        (sums, down): (&Sums, usize),
        (row, factor): (Row, f32),
    ) {
        #[unroll]
        for across in 0..sums.wide {
            let values = sums.values[down * sums.wide + across] * factor;
            row.store((output, entries), (self.column(across), sums.lines), values);
        }
    }
}

/// A unit's share of a panel's weighted sums of tokens.
#[cube]
pub(super) struct Sums {
    /// Row by row.
    values: Array<Line<f32>>,
    /// The lines of a token, and how many of them a unit has.
    lines: usize,
    wide: usize,
}

#[cube]
impl Sums {
    pub fn new(layout: Layout, dim: usize) -> Self {
        let wide = layout.own_lines(dim);
        let mut values = Array::<f32>::new_lined(layout.tall() * wide, WIDTH);
        #[unroll]
        for index in 0..values.len() {
            values[index] = Line::splat(0.0, WIDTH);
        }
        Self { values, lines: dim / WIDTH, wide }
    }

    /// Multiplies one of the unit's rows by a factor.
    pub fn scale(&mut self, down: usize, factor: f32) {
        #[unroll]
        for across in 0..self.wide {
            self.values[down * self.wide + across] *= factor;
        }
    }
}
