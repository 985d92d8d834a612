//! A cube's share of a forward pass, in the kernels that launch a cube for each.

use cubecl::prelude::*;

use super::Numbers;
use super::row::Row;
use crate::functions::{Mask, Score};
use crate::problem::Problem;
use crate::rules::Rules;
use crate::sweep::{Blocks, Panel, Shape, Sweep};

/// What a cube does in a forward pass: one part of the keys, for a panel of one or more heads.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub panel: Panel,
    pub blocks: Blocks<'a>,
    pub key_head: u32,
    /// How much further along the batch axis this part's results go.
    pub entries: u32,
    first_head: u32,
    heads: u32,
    /// The queries of each head.
    tokens: u32,
}

impl Task<'_> {
    /// The blocks of a variant's sweep, and the heads in each panel.
    pub fn shape(problem: &Problem, numbers: Numbers) -> (Shape, u32) {
        let heads = problem.heads_in_panel(numbers.rows);
        (Shape { rows: (numbers.rows / heads) as u32, ..numbers.shape(false) }, heads as u32)
    }
}

#[cube]
impl<'a> Task<'a> {
    /// This cube's, if it has one. A panel has `heads` heads.
    pub fn new<S: Score, M: Mask>(
        rules: &Rules<'_, S, M>,
        sweep: Sweep<'a>,
        splits: u32,
        heads: u32,
    ) -> Option<Self> {
        let parts = splits.max(1) as usize;
        let (task, part) = ((CUBE_POS / parts) as u32, (CUBE_POS % parts) as u32);
        let (panel, pack) = sweep.task(rules.sequences, task, rules.heads / heads)?;
        let first_head = pack * heads;
        Some(Self {
            panel,
            blocks: sweep.blocks(panel, first_head).share(part, splits),
            key_head: rules.key_head(first_head),
            entries: part * sweep.batches,
            first_head,
            heads,
            tokens: sweep.shape.rows,
        })
    }

    /// Rows go through the heads of one query, and then to the next. One that is left over gets a token
    /// that the sequence has no room for.
    pub fn row(self, index: usize) -> Row {
        let (panel, place) = (self.panel, index as u32 / self.heads);
        let token = select(place < self.tokens, panel.top + place, panel.rows().room);
        Row { panel, token, head: self.first_head + index as u32 % self.heads }
    }
}
