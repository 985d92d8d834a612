//! Moves tokens into shared memory by way of registers, so that their loads overlap other work on a
//! device without asynchronous copies.

use cubecl::prelude::*;

/// A tile with some lines of a token in each row. The whole cube moves it.
#[cube]
pub(crate) struct Feed<'a, T: Numeric> {
    data: &'a [Line<T>],
    rows: usize,
    /// The lines of a row, and how many neighbouring units share them.
    lines: usize,
    run: usize,
    /// Where each of the unit's tokens starts. It is the end of `data` for one that does not exist.
    starts: Array<usize>,
    /// Whole words. A driver would wait for a load in order to split it into 16-bit variables.
    fetched: Array<Line<u32>>,
}

#[cube]
impl<'a, T: Numeric> Feed<'a, T> {
    pub fn new(data: &'a [Line<T>], rows: usize, lines: usize) -> Self {
        // Short runs leave a unit few tokens to locate, but must fill a line of the cache and keep all
        // units busy.
        let units = CUBE_DIM as usize;
        let run = units.div_ceil(rows).next_power_of_two().max(8);
        let run = run.min(1 << lines.trailing_zeros()).min(1 << units.trailing_zeros());
        let turns = rows.div_ceil(units / run);
        let words = data.line_size() * size_of::<T>() / size_of::<u32>();
        let fetched = Array::<u32>::new_lined(turns * lines / run, words);
        Self { data, rows, lines, run, starts: Array::<usize>::new(turns), fetched }
    }

    /// One of the unit's rows, which may lie past the last.
    fn row(&self, turn: usize) -> usize {
        turn * (CUBE_DIM as usize / self.run) + UNIT_POS as usize / self.run
    }

    /// Chooses the tokens. `locate` gives the index of a row's first line, and whether it exists.
    pub fn aim(&mut self, locate: impl Fn(usize) -> (usize, bool)) {
        #[unroll]
        for turn in 0..self.starts.len() {
            let (start, exists) = locate(self.row(turn));
            self.starts[turn] =
                select(exists & (self.row(turn) < self.rows), start, self.data.len());
        }
    }

    /// Starts to load each token's lines from `first` on. From the line `end` on, they are zeros.
    pub fn fetch(&mut self, first: usize, end: usize) {
        let runs = self.lines / self.run;
        #[unroll]
        for index in 0..self.fetched.len() {
            let line = first + index % runs * self.run + UNIT_POS as usize % self.run;
            let at = self.starts[index / runs] + line;
            // The words are formed inside the branch, so that no 16-bit variable leads out of it.
            self.fetched[index] = match (line < end) & (at < self.data.len()) {
                true => self.data[at].reinterpret::<u32>(),
                false => Line::splat(0, self.fetched.line_size()),
            };
        }
    }

    /// Writes what was fetched into rows that lie `pitch` lines apart, from `start` on.
    pub fn stash<U: Numeric>(&self, tile: &mut SharedMemory<Line<U>>, start: usize, pitch: usize) {
        let runs = self.lines / self.run;
        #[unroll]
        for index in 0..self.fetched.len() {
            let (row, line) =
                (self.row(index / runs), index % runs * self.run + UNIT_POS as usize % self.run);
            if row < self.rows {
                tile[start + row * pitch + line] = self.fetched[index].reinterpret::<T>().cast();
            }
        }
    }
}
