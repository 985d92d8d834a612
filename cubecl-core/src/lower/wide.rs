//! Moves the neighbouring words of a struct in a buffer together, as far as their alignment allows.

use cubecl_ir::{Binary, MemoryId, Operand};

use super::Lowerer;

/// The words of one value in a buffer.
pub(super) struct Words {
    pub memory: MemoryId,
    /// The index that `offsets` count from.
    pub position: Operand,
    /// A power of two that divides `position`, and whose words the buffer's address is aligned to.
    pub alignment: u64,
    /// In the order of the value's fields, which need not be that in memory.
    pub offsets: Vec<u64>,
}

impl Words {
    /// For each access, the offset where it starts and which words it moves.
    fn accesses(&self) -> Vec<(u64, Vec<usize>)> {
        let mut order = Vec::from_iter(0..self.offsets.len());
        order.sort_by_key(|&word| self.offsets[word]);
        let (mut rest, mut accesses) = (&order[..], Vec::new());
        while let Some(&first) = rest.first() {
            let start = self.offsets[first];
            let is_whole = |&count: &u64| {
                let last = rest.get(count as usize - 1).map(|&word| self.offsets[word]);
                start.is_multiple_of(count) && last == Some(start + count - 1)
            };
            let count = (0..=self.alignment.ilog2()).rev().map(|shift| 1 << shift).find(is_whole);
            let (words, later) = rest.split_at(count.unwrap_or(1) as usize);
            accesses.push((start, words.into()));
            rest = later;
        }
        accesses
    }

    fn index(&self, cx: &mut Lowerer, start: u64, count: usize) -> Operand {
        let first = cx.ir.binary(Binary::Add, self.position, cx.ir.address(start));
        cx.ir.binary(Binary::Shr, first, count.ilog2().into())
    }

    pub fn load(&self, cx: &mut Lowerer) -> Vec<Operand> {
        let mut values = vec![self.position; self.offsets.len()];
        for (start, words) in self.accesses() {
            let index = self.index(cx, start, words.len());
            let loaded = cx.ir.load(self.memory, index, words.len());
            words.into_iter().zip(loaded).for_each(|(word, value)| values[word] = value);
        }
        values
    }

    pub fn store(&self, cx: &mut Lowerer, values: &[Operand]) {
        for (start, words) in self.accesses() {
            let index = self.index(cx, start, words.len());
            let values = Vec::from_iter(words.into_iter().map(|word| values[word]));
            cx.ir.store(self.memory, index, &values);
        }
    }
}
