//! Where the tokens of each sequence are, and which keys lie near enough to a query.
//!
//! Lengths, offsets and page numbers are read on the device. Reading them cannot panic, which keeps
//! checks out of the inner loops: what does not fit is clamped, and [`Sequences::check`] reports it.

use cubecl::prelude::*;

/// The queries of all sequences, or their keys.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    /// The length of the tensor's token axis. With pages, it is what a row of their table can hold.
    pub tokens: u32,
    /// Where each sequence starts, and the last ends, if all are packed into one batch entry.
    pub offsets: Option<&'a [i32]>,
    pub lengths: Option<&'a [i32]>,
}

/// The queries of one sequence, or its keys.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Span {
    /// Where they start, along the tensor's batch and token axes.
    pub batch: u32,
    pub start: u32,
    pub len: u32,
    /// The length with the padding that follows, for which results are zeros.
    pub room: u32,
}

#[cube]
fn read(list: &[i32], index: u32, most: u32) -> u32 {
    (list.get(index as usize).copied().unwrap_or(0) as u32).min(most)
}

#[cube]
impl Side<'_> {
    /// Whether other data may follow a sequence along the token axis. It is a comptime value.
    pub fn is_ragged(self) -> bool {
        self.offsets.is_some() || self.lengths.is_some()
    }

    pub fn span(self, sequence: u32, count: u32) -> Span {
        let (batch, start, len, room) = match self.offsets {
            None => (sequence, 0, self.tokens, self.tokens),
            Some(offsets) => {
                let start = read(offsets, sequence, self.tokens);
                let len = read(offsets, sequence + 1, self.tokens).saturating_sub(start);
                (0, start, len, select(sequence + 1 == count, self.tokens - start, len))
            }
        };
        let len = self.lengths.map_or(len, |lengths| read(lengths, sequence, len));
        Span { batch, start, len, room }
    }

    /// The *slot* of a sequence's first tile of `size` tokens. Slots number the tiles of all sequences.
    ///
    /// A packed sequence gets one slot more than its start suggests. So no two overlap, and no running
    /// sum is needed, but some slots hold no tile.
    pub fn first_slot(self, sequence: u32, size: u32) -> u32 {
        match self.offsets {
            None => sequence * self.tokens.div_ceil(size),
            Some(offsets) => read(offsets, sequence, self.tokens) / size + sequence,
        }
    }

    /// The sequence that a slot belongs to, and the index in it of the slot's first token.
    pub fn locate(self, slot: u32, size: u32, count: u32) -> (u32, u32) {
        let mut sequence = slot / self.tokens.div_ceil(size).max(1);
        if self.offsets.is_some() {
            let mut end = count;
            sequence = 0;
            while sequence + 1 < end {
                let middle = (sequence + end) / 2;
                let is_before = self.first_slot(middle, size) <= slot;
                (sequence, end) =
                    (select(is_before, middle, sequence), select(is_before, end, middle));
            }
        }
        (sequence, slot.saturating_sub(self.first_slot(sequence, size)) * size)
    }

    fn check(self, sequence: usize, name: &str) {
        let mut room = self.tokens as i32;
        if let Some(offsets) = self.offsets {
            let (start, end) = (offsets[sequence], offsets[sequence + 1]);
            assert!(
                sequence > 0 || start == 0,
                "the {name} offsets start at {start}, and not at 0"
            );
            assert!(
                start <= end && end <= room,
                "the {name} offsets of sequence {sequence} are {start} and {end}, and must rise to at \
                 most {room}"
            );
            room = end - start;
        }
        if let Some(lengths) = self.lengths {
            let len = lengths[sequence];
            assert!(
                len as u32 <= room as u32,
                "the {name} length of sequence {sequence} is {len}, and must be from 0 to {room}"
            );
        }
    }
}

/// The table of a paged cache, whose keys and values are `[pages, heads, size, dim]`.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Pages<'a> {
    /// A row of `width` page numbers for each sequence.
    pub table: &'a [i32],
    pub width: u32,
    /// The pages in the cache.
    pub count: u32,
    #[comptime]
    pub size: u32,
}

/// All sequences of a call.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Sequences<'a> {
    pub count: u32,
    pub queries: Side<'a>,
    pub keys: Side<'a>,
    pub pages: Option<Pages<'a>>,
    /// How many keys a query sees before its own place, and how many after it.
    pub before: Option<i32>,
    pub after: Option<i32>,
    #[comptime]
    pub aligns_ends: bool,
}

/// One sequence.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    pub index: u32,
    pub queries: Span,
    pub keys: Span,
    /// The key at the first query's own place.
    pub shift: i32,
    /// The least and the greatest `key - query` that is seen.
    pub band: (Option<i32>, Option<i32>),
}

#[cube]
impl Sequences<'_> {
    pub fn get(self, index: u32) -> Sequence {
        let (queries, keys) =
            (self.queries.span(index, self.count), self.keys.span(index, self.count));
        let shift = if self.aligns_ends { keys.len as i32 - queries.len as i32 } else { 0 };
        let band = (self.before.map(|it| shift - it), self.after.map(|it| shift + it));
        Sequence { index, queries, keys, shift, band }
    }

    /// The index of the first line of a key, or of a value, which may be on a page.
    pub fn key_line<T: Numeric>(
        self,
        tensor: &Tensor<Line<T>>,
        sequence: Sequence,
        head: u32,
        key: u32,
    ) -> usize {
        let Some(pages) = self.pages else { return sequence.keys.line(tensor, head, key) };
        let entry = sequence.index * pages.width + key / pages.size;
        let page = Span { batch: read(pages.table, entry, pages.count), start: 0, ..sequence.keys };
        page.line(tensor, head, key % pages.size)
    }

    /// Panics if a length, an offset or a page in use does not fit. All units of a launch share it out.
    pub fn check(self) {
        let units = (CUBE_COUNT * CUBE_DIM as usize).max(1);
        if self.queries.is_ragged() || self.keys.is_ragged() {
            for sequence in (ABSOLUTE_POS..self.count as usize).step_by(units) {
                self.queries.check(sequence, "query");
                self.keys.check(sequence, "key");
            }
        }
        if let Some(Pages { table, width, count, size }) = self.pages {
            for entry in (ABSOLUTE_POS..table.len()).step_by(units) {
                let (sequence, place) = (entry as u32 / width.max(1), entry as u32 % width.max(1));
                let (page, len) = (table[entry], self.keys.span(sequence, self.count).len);
                assert!(
                    place * size >= len || (page as u32) < count,
                    "page {place} of sequence {sequence} is number {page}, and the cache has {count} \
                     pages"
                );
            }
        }
    }
}

#[cube(launch)]
pub(crate) fn check_alone(sequences: Sequences<'_>) {
    sequences.check();
}

#[cube]
impl Span {
    /// Where a token is in a tensor whose axes start with `[batch, heads, tokens]`, in elements.
    pub fn index<T>(self, tensor: &Tensor<T>, head: u32, token: u32) -> usize {
        self.batch as usize * tensor.stride(0)
            + head as usize * tensor.stride(1)
            + (self.start + token) as usize * tensor.stride(2)
    }

    /// The index of a token's first line.
    pub fn line<T: Numeric>(self, tensor: &Tensor<Line<T>>, head: u32, token: u32) -> usize {
        // Dividing the strides keeps the division out of loops.
        let stride = |axis: usize| tensor.stride(axis) / tensor.line_size();
        self.batch as usize * stride(0)
            + head as usize * stride(1)
            + (self.start + token) as usize * stride(2)
    }
}
