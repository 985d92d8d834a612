//! The values of a group of units: one column of lanes per register.
//!
//! A lane holds a value's bits as [`Constant::bits`](cubecl_ir::Constant::bits) gives them, in 32
//! or 64 bits. A column that is the same in every lane is *uniform* and fills only its first chunk,
//! so that loop counters and the like cost one chunk of work and not sixteen.

use core::cell::Cell;
use core::ops::Range;

use crate::lanes::low_bits;
use crate::mask::Mask;

/// The lanes that an inner loop handles at once.
pub(crate) const CHUNK: usize = 16;

/// `for $index in $range`, for inner loops. At the first optimisation level rustc reuses other
/// crates' unoptimised instances of generic functions, such as those behind a `for` loop.
macro_rules! each {
    ($index:ident in $range:expr => $body:expr) => {{
        let core::ops::Range { start: mut next, end } = $range;
        while next < end {
            let $index: usize = next;
            next = $index.wrapping_add(1);
            $body;
        }
    }};
}
pub(crate) use each;

/// An index into [`Layout::columns`].
pub(crate) type Reg = u32;

/// Neighbouring lanes of one column.
#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct Chunk<W: Copy>(pub Cell<[W; CHUNK]>);

impl<W: Copy> Chunk<W> {
    #[inline(always)]
    pub fn lanes(&self) -> &[Cell<W>; CHUNK] {
        self.0.as_array_of_cells()
    }
}

/// The storage of all columns.
#[derive(Clone)]
pub(crate) struct Banks {
    narrow: Box<[Chunk<u32>]>,
    wide: Box<[Chunk<u64>]>,
}

/// What a lane holds.
pub(crate) trait Word: Copy + 'static {
    fn bank(banks: &Banks) -> &[Chunk<Self>];
    fn truncate(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! words {
    ($($word:ty: $bank:ident),*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn bank(banks: &Banks) -> &[Chunk<Self>] {
                &banks.$bank
            }

            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}

words!(u32: narrow, u64: wide);

/// Evaluates `$body` with `$word` naming the word type of a column.
macro_rules! with_word {
    ($column:expr, $word:ident => $body:expr) => {
        if $column.wide {
            type $word = u64;
            $body
        } else {
            type $word = u32;
            $body
        }
    };
}
pub(crate) use with_word;

/// Where a register's lanes are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Column {
    /// Its first chunk, in the bank of its width.
    pub start: u32,
    pub wide: bool,
    pub varying: bool,
}

/// Reads the chunks of a column, uniform or not.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, W: Copy> {
    chunks: &'a [Chunk<W>],
    /// A mask on chunk indices: all ones, or zero for a uniform column, which has only one chunk.
    spread: usize,
}

impl<'a, W: Word> View<'a, W> {
    #[inline(always)]
    pub fn new(banks: &'a Banks, column: Column) -> Self {
        let chunks = &W::bank(banks)[column.start as usize..];
        Self { chunks, spread: usize::from(column.varying).wrapping_neg() }
    }

    #[inline(always)]
    pub fn chunk(self, chunk: usize) -> &'a Chunk<W> {
        &self.chunks[chunk & self.spread]
    }

    #[inline(always)]
    pub fn lane(self, lane: usize) -> &'a Cell<W> {
        &self.chunk(lane / CHUNK).lanes()[lane % CHUNK]
    }
}

/// The registers that a program needs.
#[derive(Default)]
pub(crate) struct Layout {
    pub columns: Vec<Column>,
    /// These registers have one chunk, and are never written.
    pub constants: Vec<(Reg, u64)>,
    /// The chunks in the narrow and in the wide bank.
    pub bank_sizes: [u32; 2],
    /// The chunks of a varying column.
    pub chunks: usize,
}

#[derive(Clone)]
pub(crate) struct Registers {
    pub banks: Banks,
    columns: Box<[Cell<Column>]>,
    chunks: usize,
}

impl Registers {
    pub fn new(layout: &Layout) -> Self {
        let [narrow, wide] = layout.bank_sizes.map(|size| size as usize);
        let banks = Banks {
            narrow: vec![Chunk(Cell::new([0; CHUNK])); narrow].into(),
            wide: vec![Chunk(Cell::new([0; CHUNK])); wide].into(),
        };
        let columns = layout.columns.iter().copied().map(Cell::new).collect();
        let registers = Self { banks, columns, chunks: layout.chunks };
        for &(register, bits) in &layout.constants {
            registers.splat(register, bits);
        }
        registers
    }

    #[inline(always)]
    pub fn column(&self, register: Reg) -> Column {
        self.columns[register as usize].get()
    }

    #[inline(always)]
    pub fn view<W: Word>(&self, register: Reg) -> View<'_, W> {
        View::new(&self.banks, self.column(register))
    }

    /// Forgets a register's lanes, so that new ones can be written.
    #[inline(always)]
    pub fn define(&self, register: Reg, varying: bool) -> Column {
        let column = Column { varying, ..self.column(register) };
        self.columns[register as usize].set(column);
        column
    }

    #[inline(always)]
    pub fn get(&self, register: Reg, lane: usize) -> u64 {
        let column = self.column(register);
        if column.wide {
            View::new(&self.banks, column).lane(lane).get()
        } else {
            View::<u32>::new(&self.banks, column).lane(lane).get().bits()
        }
    }

    /// Writes one lane of a varying register.
    #[inline(always)]
    pub fn set(&self, register: Reg, lane: usize, bits: u64) {
        let column = self.column(register);
        with_word!(column, W => View::new(&self.banks, column).lane(lane).set(W::truncate(bits)));
    }

    #[inline(always)]
    pub fn splat(&self, register: Reg, bits: u64) {
        let column = self.define(register, false);
        with_word!(column, W => {
            View::new(&self.banks, column).chunk(0).0.set([W::truncate(bits); CHUNK]);
        });
    }

    /// Makes a register varying and keeps its value.
    #[inline(always)]
    pub fn expand(&self, register: Reg) {
        let uniform = self.column(register);
        if !uniform.varying {
            self.copy_chunks(self.define(register, true), uniform, 1..self.chunks);
        }
    }

    /// Copies some chunks and leaves the others unspecified.
    #[inline(always)]
    pub fn copy(&self, to: Reg, from: Reg, chunks: Range<usize>) {
        let from = self.column(from);
        let chunks = if from.varying { chunks } else { 0..1 };
        self.copy_chunks(self.define(to, from.varying), from, chunks);
    }

    fn copy_chunks(&self, to: Column, from: Column, chunks: Range<usize>) {
        with_word!(to, W => {
            let (to, from) = (View::<W>::new(&self.banks, to), View::new(&self.banks, from));
            each!(chunk in chunks => to.chunk(chunk).0.set(from.chunk(chunk).0.get()));
        });
    }

    /// Exchanges two registers of one width, neither a constant, without touching their lanes.
    #[inline(always)]
    pub fn swap(&self, a: Reg, b: Reg) {
        let (a, b) = (&self.columns[a as usize], &self.columns[b as usize]);
        a.set(b.replace(a.get()));
    }

    /// Copies some lanes from a register of `source`, and keeps the others.
    pub fn blend(&self, to: Reg, source: &Self, from: Reg, mask: &Mask) {
        self.expand(to);
        with_word!(self.column(to), W => {
            let (to, from) = (self.view::<W>(to), source.view(from));
            each!(chunk in mask.chunks() => {
                let (to, from, mut bits) = (to.chunk(chunk), from.chunk(chunk), mask.chunk(chunk));
                if bits == u16::MAX {
                    to.0.set(from.0.get());
                    continue;
                }
                while bits != 0 {
                    let lane = bits.trailing_zeros() as usize % CHUNK;
                    to.lanes()[lane].set(from.lanes()[lane].get());
                    bits &= bits.wrapping_sub(1);
                }
            });
        });
    }

    /// Takes over some lanes of every register of another file of the same program.
    pub fn merge(&self, other: &Self, mask: &Mask) {
        for register in 0..self.columns.len() as Reg {
            let varying = self.column(register).varying || other.column(register).varying;
            if varying || self.get(register, 0) != other.get(register, 0) {
                self.blend(register, other, register, mask);
            }
        }
    }

    /// The lanes of `among` in which a `bool` is true.
    #[inline(always)]
    pub fn truth(&self, register: Reg, among: Mask, chunks: Range<usize>) -> Mask {
        let view = self.view::<u32>(register);
        if !self.column(register).varying {
            return if view.lane(0).get() & 1 == 1 { among } else { Mask::NONE };
        }
        let mut mask = Mask::NONE;
        each!(chunk in chunks => mask.add_chunk(chunk, low_bits(view.chunk(chunk).0.get())));
        mask & among
    }
}
