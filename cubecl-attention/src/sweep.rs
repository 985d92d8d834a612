//! Which blocks of scores a cube visits.
//!
//! A cube owns a *panel*: some consecutive tokens of one side of a sequence, which are the *rows* of
//! its scores. It sweeps along the other side, whose tokens are the *columns*, a *block* at a time. The
//! rows are queries, except where a kernel sums the gradients of keys and values.

use cubecl::Argument;
use cubecl::prelude::*;

use crate::functions::Position;
use crate::problem::Problem;
use crate::sequences::{Sequence, Sequences, Side, Span};
use crate::survey::{CELLS, Cells, Findings, Survey};

/// The shape of a block.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub rows: u32,
    pub columns: u32,
    /// Whether the rows are keys.
    pub is_transposed: bool,
}

/// A [`Sweep`] on the host. `Job::route` makes it.
pub(crate) struct Route {
    pub shape: Shape,
    /// The size of the batch axis of the rows' tensor, and the slots for each entry along it.
    pub batches: u32,
    pub slots: u32,
    pub findings: Option<Findings>,
}

impl Route {
    pub fn new(problem: &Problem, shape: Shape) -> Self {
        let side = if shape.is_transposed { problem.keys } else { problem.queries };
        let (batches, slots) = side.slots(problem.sequences, shape.rows as usize);
        Self { shape, batches: batches as u32, slots: slots as u32, findings: None }
    }

    /// The slots of all sequences. With a panel for each head, there are that many times more tasks.
    pub fn all_slots(&self) -> usize {
        self.batches as usize * self.slots as usize
    }

    pub fn argument(&self) -> impl Argument<Sweep<'static>> {
        let survey = self.findings.as_ref().map(Findings::argument);
        SweepLaunch { shape: self.shape, batches: self.batches, slots: self.slots, survey }
    }
}

/// The panels of a launch, and the blocks that each visits.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Sweep<'a> {
    #[comptime]
    pub shape: Shape,
    pub batches: u32,
    pub slots: u32,
    pub survey: Option<Survey<'a>>,
}

#[cube]
impl<'a> Sweep<'a> {
    /// The panel in a slot, unless that is empty.
    pub fn panel(self, sequences: Sequences<'_>, slot: u32) -> Option<Panel> {
        let Shape { rows, is_transposed, .. } = self.shape;
        let side: Side<'_> = if is_transposed { sequences.keys } else { sequences.queries };
        let (index, top) = side.locate(slot, rows, sequences.count);
        let panel = Panel { sequence: sequences.get(index), top, slot, is_transposed };
        (side.offsets.is_none() || top < panel.rows().room).then_some(panel)
    }

    /// The slot of one of a batch entry's panels. Under a causal mask, the longest come first.
    pub fn slot(self, batch: u32, place: u32) -> u32 {
        batch * self.slots + if self.shape.is_transposed { place } else { self.slots - 1 - place }
    }

    /// The panel and the head of a task, where each slot is one for each of `heads`. Neighbouring tasks
    /// read the same columns.
    pub fn task(self, sequences: Sequences<'_>, task: u32, heads: u32) -> Option<(Panel, u32)> {
        let (matrix, place) = (task / self.slots.max(1), task % self.slots.max(1));
        let (batch, head) = (matrix / heads.max(1), matrix % heads.max(1));
        if batch >= self.batches {
            return None;
        }
        Some((self.panel(sequences, self.slot(batch, place))?, head))
    }

    /// The blocks in which a panel sees something, for one head of queries.
    pub fn blocks(self, panel: Panel, head: u32) -> Blocks<'a> {
        let (Shape { rows, columns, .. }, len) = (self.shape, panel.rows().len);
        let bottom = (panel.top + rows).min(len);
        let (first, last) = (panel.seen(panel.top), panel.seen(bottom.max(1) - 1));
        let is_empty = panel.top >= len || first.0 >= last.1;
        // Rows past the length must be masked everywhere, unless nothing of them is stored or summed.
        let are_unused = !panel.is_transposed & (panel.rows().room == len);
        let whole_end = select((panel.top + rows <= len) | are_unused, first.1 / columns, 0);
        Blocks {
            columns,
            next: first.0 / columns,
            end: select(is_empty, 0, last.1.div_ceil(columns)),
            whole: (last.0.div_ceil(columns), whole_end),
            cells: self.survey.map(|survey| survey.row(panel, head, columns)),
        }
    }
}

/// The rows that a cube owns.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Panel {
    pub sequence: Sequence,
    /// The index of the first in the sequence.
    pub top: u32,
    pub slot: u32,
    pub is_transposed: bool,
}

#[cube]
impl Panel {
    pub fn rows(self) -> Span {
        if self.is_transposed { self.sequence.keys } else { self.sequence.queries }
    }

    pub fn columns(self) -> Span {
        if self.is_transposed { self.sequence.queries } else { self.sequence.keys }
    }

    /// The first column that a row of the sequence sees by the window, and the one after the last.
    pub fn seen(self, row: u32) -> (u32, u32) {
        let ((mut low, mut high), len) = (self.sequence.band, self.columns().len);
        if self.is_transposed {
            (low, high) = (high.map(|it| -it), low.map(|it| -it));
        }
        let column = |offset: i32| ((row as i32 + offset).max(0) as u32).min(len);
        (low.map_or(0, column), high.map_or(len, |high| column(high + 1)))
    }

    /// Whether the sequence has this pair, within the window.
    pub fn sees(self, row: u32, column: u32) -> bool {
        let (from, to) = self.seen(row);
        (row < self.rows().len) & (from <= column) & (column < to)
    }

    /// The position of a pair, or of the nearest one in the sequence, which must have some.
    pub fn position(self, head: u32, row: u32, column: u32) -> Position {
        let (row, column) = (row.min(self.rows().len - 1), column.min(self.columns().len - 1));
        let (query, key) = if self.is_transposed { (column, row) } else { (row, column) };
        let (batch, distance) =
            (self.sequence.index, query as i32 + self.sequence.shift - key as i32);
        Position::new(batch as usize, head as usize, query as usize, key as usize, distance)
    }
}

/// Some columns of a panel's scores.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// The first column.
    pub left: u32,
    /// Whether every row that counts sees every column, so that no mask need be asked.
    pub is_whole: bool,
    /// If not, it lies past the last column, and stands in where a panel sees nothing.
    pub is_real: bool,
}

/// The blocks that a panel has yet to visit, from left to right.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Blocks<'a> {
    columns: u32,
    /// These count blocks.
    next: u32,
    end: u32,
    /// The range that lies wholly within the window.
    whole: (u32, u32),
    /// What the masks hide.
    cells: Option<Cells<'a>>,
}

#[cube]
impl Blocks<'_> {
    /// One of `parts` about equal shares.
    pub fn share(self, part: u32, parts: u32) -> Self {
        let count = self.end.saturating_sub(self.next);
        let (each, left_over) = (count / parts.max(1), count % parts.max(1));
        let start = |part: u32| self.next + part * each + part.min(left_over);
        Self { next: start(part), end: start(part + 1), ..self }
    }

    /// Only the blocks from `start` on and before `end`.
    pub fn within(self, start: u32, end: u32) -> Self {
        Self { next: self.next.max(start), end: self.end.min(end), ..self }
    }

    /// The first block of this panel, or a stand-in, for a pipeline that needs at least one step.
    pub fn first(&mut self, panel: Panel) -> Block {
        self.next().unwrap_or(Block { left: panel.columns().len, is_whole: false, is_real: false })
    }
}

#[cube]
impl Iterator for Blocks<'_> {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        let mut hides = false;
        if let Some(cells) = self.cells {
            while self.next < self.end {
                let cell = self.next >> cells.shift;
                let (seen, hidden) = cells.bits_from(cell);
                hides = hidden & 1 == 1;
                if seen & 1 == 1 {
                    break;
                }
                self.next = (cell + seen.trailing_zeros().min(CELLS - cell % CELLS)) << cells.shift;
            }
        }
        let index = self.next;
        if index >= self.end {
            return None;
        }
        self.next += 1;
        let is_whole = !hides & (self.whole.0 <= index) & (index < self.whole.1);
        Some(Block { left: index * self.columns, is_whole, is_real: true })
    }
}
