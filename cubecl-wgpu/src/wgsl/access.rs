//! Loads, stores and atomics.
//!
//! An access is made of *pieces* of one size: whole cells if it is aligned to them, else words,
//! else parts of a word.

use cubecl_ir::DType::{F16, F32, U16, U32};
use cubecl_ir::{Atomic, Inst, MemoryId, Op, Operand, Space, Value};

use super::Printer;
use super::expr::Expr;
use super::layout::{Layout, alignment};
use super::types::mask;

const COMPONENTS: [char; 4] = ['x', 'y', 'z', 'w'];
const PAIRS: [&str; 2] = ["xy", "zw"];

/// An index that stays a number for as long as it can.
#[derive(Clone)]
enum Index {
    Known(u32),
    Computed(Expr),
}

impl Index {
    fn by(self, operator: &str, operand: u32) -> Self {
        match self {
            Self::Computed(index) => Self::Computed(index.by(operator, operand)),
            Self::Known(index) => Self::Known(match operator {
                "+" => index.wrapping_add(operand),
                "*" => index.wrapping_mul(operand),
                "/" => index / operand,
                _ => index % operand,
            }),
        }
    }

    fn expr(self) -> Expr {
        match self {
            Self::Known(index) => Expr::u32(index),
            Self::Computed(index) => index,
        }
    }
}

struct Access {
    id: MemoryId,
    layout: Layout,
    piece_bytes: u32,
    pieces: u32,
    /// The first piece, counted from the start of the array.
    start: Index,
}

impl Access {
    fn is_vector(&self) -> bool {
        self.piece_bytes > self.layout.word_bytes()
    }

    fn is_partial(&self) -> bool {
        self.piece_bytes < self.layout.word_bytes()
    }

    fn elements_per_piece(&self) -> usize {
        (self.piece_bytes / self.layout.element_bytes) as usize
    }

    fn elements_per_word(&self) -> usize {
        (self.layout.word_bytes() / self.layout.element_bytes) as usize
    }

    /// Where a partial piece lies in its word, in bits.
    fn shift(&self, piece: u32) -> Expr {
        let per_word = self.layout.word_bytes() / self.piece_bytes;
        self.start.clone().by("+", piece).by("%", per_word).by("*", 8 * self.piece_bytes).expr()
    }
}

impl Printer<'_> {
    fn access(&self, id: MemoryId, index: Operand, count: usize) -> Access {
        let layout = self.layout(id);
        let bytes = count as u32 * layout.element_bytes;
        let piece_bytes = match alignment(bytes) {
            aligned if aligned >= layout.cell_bytes() => layout.cell_bytes(),
            aligned => aligned.min(layout.word_bytes()),
        };
        let pieces = bytes / piece_bytes;
        let index = match index.constant() {
            Some(index) => Index::Known(index.bits() as u32),
            None => Index::Computed(self.operand(index)),
        };
        let mut start = index.by("*", pieces);
        if let Some(offset) = self.offset(id) {
            let offset = offset.by("*", layout.alignment / piece_bytes);
            start = Index::Computed(match start {
                Index::Known(start) => offset.by("+", start),
                Index::Computed(start) => offset.infix("+", start),
            });
        }
        Access { id, layout, piece_bytes, pieces, start }
    }

    /// As [`Printer::access`], with the index named if it is needed several times.
    fn prepare(&mut self, id: MemoryId, index: Operand, count: usize) -> Access {
        let mut access = self.access(id, index, count);
        if let Index::Computed(start) = &access.start
            && (access.pieces > 1 || access.piece_bytes < access.layout.cell_bytes())
        {
            access.start = Index::Computed(self.bind("at", start.clone()));
        }
        access
    }

    /// The cell that is a piece, or the word that is or contains it.
    fn place(&self, access: &Access, piece: u32) -> Expr {
        let (name, layout) = (&self.memory_names[access.id.index()], access.layout);
        if self.kernel[access.id].is_variable() {
            return Expr::atom(name);
        }
        let piece = access.start.clone().by("+", piece);
        let per_cell = layout.cell_bytes() / access.piece_bytes;
        let cell = match (piece.clone().by("/", per_cell), self.kernel[access.id].static_len()) {
            // naga rejects a constant that is out of bounds, even where it cannot be reached.
            (Index::Known(cell), Some(len)) => Expr::u32(cell.min(layout.cells(len) - 1)),
            (cell, _) => cell.expr(),
        };
        if access.is_vector() || layout.lanes == 1 {
            return Expr::atom(format_args!("{name}[{cell}]"));
        }
        let lane = piece.by("/", per_cell / layout.lanes).by("%", layout.lanes).expr();
        Expr::atom(format_args!("{name}[{cell}][{lane}]"))
    }

    fn read_piece(&self, access: &Access, piece: u32) -> Expr {
        let place = self.place(access, piece);
        let read = if access.layout.atomic { place.prefix('&').pass("atomicLoad") } else { place };
        match access.is_partial() {
            true => widen_word(read, access.layout).infix(">>", access.shift(piece)),
            false => read,
        }
    }

    /// The element at a position in a word.
    fn unpack(&self, access: &Access, word: Expr, position: usize) -> Expr {
        if !access.layout.packed {
            return word;
        }
        let ty = self.kernel[access.id].ty;
        let word = if access.is_partial() { word } else { widen_word(word, access.layout) };
        self.device.decode(word.by(">>", position as u32 * ty.bits()), ty)
    }

    fn pack(&self, access: &Access, elements: &[Operand]) -> Expr {
        let ty = self.kernel[access.id].ty;
        if !access.layout.packed {
            if let Some(rounded) = self.rounded_for_matrix(access, elements[0]) {
                return rounded;
            }
            let hidden =
                elements[0].constant().filter(|_| self.visibility.hides_constants(access.id));
            return hidden
                .map_or_else(|| self.operand(elements[0]), |it| self.device.hidden_literal(it));
        }
        let bits = elements.iter().flat_map(|&element| self.words(element));
        let parts = (0..).zip(bits).map(|(position, bits)| bits.by("<<", position * ty.bits()));
        let word = parts.reduce(|low, high| low.infix("|", high)).unwrap_or(Expr::u32(0));
        if access.layout.word == U16 { word.pass(U16) } else { word }
    }

    /// The parts of a vector of `f16` as whole words, if the elements' bits are at hand.
    fn pairs(&self, access: &Access, elements: &[Operand]) -> Option<Vec<Expr>> {
        let pair = |&[low, high]: &[Operand; 2]| {
            let word = self.original_bits(low)?.infix("|", self.original_bits(high)?.by("<<", 16));
            Some(word.pass("bitcast<vec2<f16>>"))
        };
        (access.layout.word == F16).then(|| elements.as_chunks().0.iter().map(pair).collect())?
    }

    /// An element that is rounded to `f16` only to become part of a matrix. Nothing converts that back,
    /// so the conversion need not be hidden from the driver.
    fn rounded_for_matrix(&self, access: &Access, element: Operand) -> Option<Expr> {
        let cast = self.outline.inline(element.value()?)?;
        let is_shared = matches!(self.kernel[access.id].space, Space::Shared { .. });
        let rounds = cast.op == Op::Cast(F16) && self.kernel.type_of(cast.args[0]) == F32;
        (rounds && is_shared && !access.layout.has_loads).then(|| self.argument(cast, 0).pass(F16))
    }

    pub(super) fn load_element(&self, id: MemoryId, index: Operand) -> Expr {
        let access = self.access(id, index, 1);
        self.unpack(&access, self.read_piece(&access, 0), 0)
    }

    pub(super) fn load_line(&mut self, inst: &Inst, id: MemoryId) {
        let access = self.prepare(id, inst.args[0], inst.results.len());
        for (piece, results) in (0..).zip(inst.results.chunks(access.elements_per_piece())) {
            let read = self.read_piece(&access, piece);
            if let [result] = *results {
                self.define(result, self.unpack(&access, read, 0));
                continue;
            }
            let line = self.declare(self.kernel[results[0]].name.unwrap_or("line"), read);
            for (lane, results) in results.chunks(access.elements_per_word()).enumerate() {
                let word = match access.is_vector() {
                    true => Expr::atom(format_args!("{line}.{}", COMPONENTS[lane])),
                    false => line.clone(),
                };
                for (position, &result) in results.iter().enumerate() {
                    self.alias(result, self.unpack(&access, word.clone(), position));
                }
            }
            if self.kernel[id].ty == F16 && !access.is_partial() {
                self.note_bits(&access, &line, results);
            }
        }
    }

    /// Records the bits of each `f16` in a piece that was loaded.
    fn note_bits(&mut self, access: &Access, line: &Expr, halves: &[Value]) {
        for (index, pair) in halves.chunks(2).enumerate() {
            let word = match access.layout.word {
                U32 if access.is_vector() => {
                    Expr::atom(format_args!("{line}.{}", COMPONENTS[index]))
                }
                U32 => line.clone(),
                // A driver joins the halves only if both name the same word.
                F16 => {
                    let halves = Expr::atom(format_args!("{line}.{}", PAIRS[index]));
                    self.declare("pair", halves.pass("bitcast<u32>"))
                }
                _ => return,
            };
            for (shift, half) in [0, 16].into_iter().zip(pair) {
                self.loaded_bits[half.index()] =
                    Some(word.clone().by(">>", shift).infix("&", mask(16)));
            }
        }
    }

    pub(super) fn store(&mut self, inst: &Inst, id: MemoryId) {
        let elements = &inst.args[1..];
        let access = self.prepare(id, inst.args[0], elements.len());
        let declare = if self.outline.declares(inst) { "var " } else { "" };
        for (piece, elements) in (0..).zip(elements.chunks(access.elements_per_piece())) {
            let place = self.place(&access, piece);
            let value = match access.is_vector() {
                true => {
                    let words = elements.chunks(access.elements_per_word());
                    let vector = format!("vec{}", access.layout.lanes);
                    let lanes = || words.map(|word| self.pack(&access, word)).collect();
                    Expr::call(vector, self.pairs(&access, elements).unwrap_or_else(lanes))
                }
                false => self.pack(&access, elements),
            };
            if access.is_partial() {
                let shift = access.shift(piece);
                let others = mask(8 * access.piece_bytes).infix("<<", shift.clone()).prefix('~');
                // The value may be read from the bits that are about to be cleared.
                let bits = self.declare("bits", value.infix("<<", shift));
                self.out.line(format_args!("atomicAnd(&{place}, {others});"));
                self.out.line(format_args!("atomicOr(&{place}, {bits});"));
            } else if access.layout.atomic {
                self.out.line(format_args!("atomicStore(&{place}, {value});"));
            } else {
                self.out.line(format_args!("{declare}{place} = {value};"));
            }
        }
    }

    pub(super) fn atomic(&mut self, inst: &Inst, op: Atomic, id: MemoryId) {
        let access = self.access(id, inst.args[0], 1);
        let pointer = self.place(&access, 0).prefix('&');
        let name = match op {
            Atomic::CompareExchange => return self.compare_exchange(inst, &access, pointer),
            Atomic::Add if access.layout.packed => return self.float_add(inst, pointer),
            Atomic::Load => "atomicLoad",
            Atomic::Store => "atomicStore",
            Atomic::Swap => "atomicExchange",
            Atomic::Add => "atomicAdd",
            Atomic::Min => "atomicMin",
            Atomic::Max => "atomicMax",
            Atomic::And => "atomicAnd",
            Atomic::Or => "atomicOr",
            Atomic::Xor => "atomicXor",
        };
        let operand = inst.args[1..].chunks(1).map(|operand| self.pack(&access, operand));
        let call = Expr::call(name, [pointer].into_iter().chain(operand));
        match inst.results.first() {
            Some(&old) if self.outline.is_used(old) => {
                self.define(old, self.unpack(&access, call, 0))
            }
            _ if op == Atomic::Load => {}
            _ => self.out.line(format_args!("{call};")),
        }
    }

    /// WGSL's exchange may fail although the values are equal.
    fn compare_exchange(&mut self, inst: &Inst, access: &Access, pointer: Expr) {
        let [expected, new] = [1, 2].map(|index| self.pack(access, &inst.args[index..=index]));
        let old = self.exchange_loop(expected.clone(), |_| {
            let call = Expr::call("atomicCompareExchangeWeak", [pointer, expected.clone(), new]);
            (call, Some(expected))
        });
        self.define(inst.results[0], self.unpack(access, old, 0));
    }

    fn float_add(&mut self, inst: &Inst, pointer: Expr) {
        let (device, addend) = (self.device, self.argument(inst, 1));
        let old = self.exchange_loop(pointer.clone().pass("atomicLoad"), |old| {
            let sum = device.encode(device.decode(old.clone(), F32).infix("+", addend), F32);
            (Expr::call("atomicCompareExchangeWeak", [pointer, old, sum]), None)
        });
        self.define(inst.results[0], device.decode(old, F32));
    }

    /// Repeats an exchange until it succeeds, or finds something other than a required value.
    /// `attempt` gets the value that was last seen, and gives the call and that requirement.
    fn exchange_loop(
        &mut self,
        first: Expr,
        attempt: impl FnOnce(Expr) -> (Expr, Option<Expr>),
    ) -> Expr {
        let old = Expr::atom(self.namer.name("seen"));
        let (call, required) = attempt(old.clone());
        self.out.line(format_args!("var {old} = {first};"));
        self.out.open("loop {");
        let outcome = self.declare("outcome", call);
        self.out.line(format_args!("{old} = {outcome}.old_value;"));
        let differs = required.map(|required| format!(" || {}", old.clone().infix("!=", required)));
        let differs = differs.unwrap_or_default();
        self.out.line(format_args!("if {outcome}.exchanged{differs} {{ break; }}"));
        self.out.close("}");
        old
    }

    pub(super) fn uniform_load(&self, inst: &Inst, id: MemoryId) -> Expr {
        let pointer = self.place(&self.access(id, inst.args[0], 1), 0).prefix('&');
        pointer.pass("workgroupUniformLoad")
    }
}

fn widen_word(word: Expr, layout: Layout) -> Expr {
    if layout.word == U16 { word.pass("u32") } else { word }
}
