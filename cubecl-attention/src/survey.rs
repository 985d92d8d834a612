//! Finds the blocks that a mask hides wholly, and those that it leaves whole.
//!
//! Each panel gets a row of *cells*, which say whether the mask shows something there, and whether it
//! hides something. A cell is one block. In very long sequences it is several, so that the table grows
//! only with the number of rows.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::Result;

use crate::functions::{Functions, Mask, Score};
use crate::job::Job;
use crate::kernels::cube_of;
use crate::rules::Rules;
use crate::sweep::{Panel, Route, Shape, Sweep};

/// The cells in a word. Its low half has their bits for "shows", and its high half for "hides".
pub(crate) const CELLS: u32 = 16;
const MOST_WORDS: usize = 64;
/// A unit asks about a square of pairs with this side, which lets them share the mask's loads.
const SQUARE: u32 = 4;

/// A [`Survey`] on the host.
pub(crate) struct Findings {
    table: Buffer<u32>,
    words: u32,
    heads: u32,
}

impl Findings {
    /// Queues the survey of a route that has none yet.
    pub fn new<F: Functions>(client: &ComputeClient, job: &Job<F>, route: &Route) -> Result<Self> {
        let problem = &job.problem;
        let columns = if route.shape.is_transposed { problem.queries } else { problem.keys };
        // The few packed sequences that are far longer than the mean get coarser cells.
        let tokens = columns.tokens.min(4 * columns.mean(problem.sequences));
        let words = tokens.div_ceil((route.shape.columns * CELLS) as usize).min(MOST_WORDS);
        let heads = if problem.mask_varies_by_head { problem.heads } else { 1 };
        let mut table = client.empty(route.all_slots() * heads * words)?;
        let squares =
            (route.shape.rows.div_ceil(SQUARE) * route.shape.columns.div_ceil(SQUARE)) as usize;
        let grid =
            Grid::linear_cubes(table.len(), cube_of(client.info(), squares.next_power_of_two()));
        let (words, heads) = (words as u32, heads as u32);
        let (rules, sweep) = (job.rules(), route.argument());
        survey::launch::<F::Score, F::Mask>(client, grid, &mut table, rules, sweep, words, heads)?;
        Ok(Self { table, words, heads })
    }

    pub fn argument(&self) -> impl Argument<Survey<'static>> {
        SurveyLaunch { table: &self.table, words: self.words, heads: self.heads }
    }
}

/// The cells of all panels.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Survey<'a> {
    table: &'a [u32],
    /// The length of a row.
    words: u32,
    /// The rows of a slot: one for each head, or one for all.
    heads: u32,
}

#[cube]
impl<'a> Survey<'a> {
    /// A panel's row, with blocks of this many columns.
    pub fn row(self, panel: Panel, head: u32, columns: u32) -> Cells<'a> {
        let row = panel.slot * self.heads + head.min(self.heads - 1);
        let (start, shift) =
            (row as usize * self.words as usize, shift(panel, columns, self.words));
        Cells { table: self.table, start, shift }
    }
}

/// A panel's cells have `1 << shift` blocks, the fewest with which `words` hold them.
#[cube]
fn shift(panel: Panel, columns: u32, words: u32) -> u32 {
    let least = panel.columns().len.div_ceil((columns * CELLS * words).max(1));
    u32::BITS - least.saturating_sub(1).leading_zeros()
}

/// The cells of one panel.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    table: &'a [u32],
    start: usize,
    pub shift: u32,
}

#[cube]
impl Cells<'_> {
    /// The bits for "shows" and for "hides", from a cell to the end of its word.
    pub fn bits_from(self, cell: u32) -> (u32, u32) {
        let word = self.table.get(self.start + (cell / CELLS) as usize).copied().unwrap_or(0);
        ((word % (1 << CELLS)) >> (cell % CELLS), word >> CELLS >> (cell % CELLS))
    }
}

/// A cube finds one word.
#[cube(launch)]
fn survey<S: Score, M: Mask>(
    table: &mut [u32],
    rules: Rules<'_, S, M>,
    sweep: Sweep<'_>,
    words: u32,
    heads: u32,
) {
    if CUBE_POS >= table.len() {
        return;
    }
    let (row, word) = ((CUBE_POS / words as usize) as u32, (CUBE_POS % words as usize) as u32);
    let Some(panel) = sweep.panel(rules.sequences, row / heads) else { return };
    let (Shape { rows, columns, .. }, head) = (sweep.shape, row % heads);
    let (across, down) = (columns.div_ceil(SQUARE), rows.div_ceil(SQUARE));
    let shift = shift(panel, columns, words);
    let (start, end) = ((word * CELLS) << shift, ((word + 1) * CELLS) << shift);
    let mut found = 0u32;
    // Teams take different blocks and start at different rows, so their misses of the cache overlap.
    let (size, squares) = (CUBE_DIM.div_ceil(CELLS).max(32).min(CUBE_DIM), across * down);
    let (team, own) = (UNIT_POS / size, UNIT_POS % size);
    for block in sweep.blocks(panel, head).within(start, end).share(team, CUBE_DIM / size) {
        let (mut shows, mut hides) = (false, false);
        for turn in 0..squares.div_ceil(size) {
            let square = ((turn + team) * size + own) % squares;
            #[unroll]
            for pair in 0..SQUARE * SQUARE {
                // Past an edge this repeats pairs, which changes nothing.
                let row = (square / across * SQUARE + pair / SQUARE).min(rows - 1);
                let column = (square % across + pair % SQUARE * across).min(columns - 1);
                let at = panel.position(head, panel.top + row, block.left + column);
                let is_shown = rules.shows(panel.sequence, at);
                (shows, hides) = (shows | is_shown, hides | !is_shown);
            }
        }
        let cell = ((block.left / columns) >> shift) % CELLS;
        found |= (u32::from(shows) | u32::from(hides) << CELLS) << cell;
    }

    let all = SharedMemory::<Atomic<u32>>::new(1);
    if UNIT_POS == 0 {
        all[0].store(0);
    }
    sync_cube();
    all[0].fetch_or(found);
    sync_cube();
    if UNIT_POS == 0 {
        table[CUBE_POS] = all[0].load();
    }
}
