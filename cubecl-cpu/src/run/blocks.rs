//! Blocks of 8 by 8 half-words, which a plane moves between shared memory and its registers.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cubecl_ir::MemoryId;
use cubecl_runtime::AccessKind;

use super::group::Group;
use super::{Outcome, Worker};
use crate::program::{Place, Step};
use crate::registers::each;

/// The units of a plane on the devices that have matrix instructions.
pub(crate) const PLANE: usize = 32;
/// The bytes of a row of a block.
pub(crate) const CHUNK_BYTES: usize = 16;

/// Word `i` is half-words `2 * (i % 4)` and the next of row `i / 4`.
type Block = [u32; PLANE];

fn transpose(block: &Block) -> Block {
    let mut result = [0; PLANE];
    each!(word in 0..PLANE => {
        let (row, column) = (2 * (word % 4), word / 4);
        let half = |row: usize| block[4 * row + column / 2] >> (16 * (column % 2)) & 0xffff;
        result[word] = half(row) | half(row + 1) << 16;
    });
    result
}

impl Worker<'_> {
    /// A shared memory as words. Only this thread touches it, so their size does not matter.
    pub(super) fn shared_words(&self, cube: usize, memory: MemoryId) -> &[AtomicU32] {
        match &self.program.places[memory.index()] {
            Place::Shared(bytes) => {
                &self.cubes[cube].shared.words()[bytes.start / 4..bytes.end / 4]
            }
            _ => &[],
        }
    }

    pub(super) fn move_blocks<const STORE: bool>(
        &self,
        group: &Group,
        step: &Step,
        memory: MemoryId,
        transposed: bool,
    ) -> Outcome {
        let (registers, words) = (&group.registers, self.shared_words(group.cube, memory));
        let blocks = if STORE { &step.inputs[1..] } else { &step.outputs[..] };
        let kind = if STORE { AccessKind::Write } else { AccessKind::Read };
        let chunk_len = CHUNK_BYTES / self.program.kernel[memory].ty.size();
        step.outputs.iter().for_each(|&output| _ = registers.define(output, true));
        for plane in group.mask.planes(PLANE) {
            let mut rows = [0; PLANE];
            each!(lane in 0..PLANE => {
                let chunk = registers.get(step.inputs[0], plane.start + lane);
                if chunk >= words.len() as u64 / 4 {
                    let start = chunk.saturating_mul(chunk_len as u64);
                    self.within(group.actor(plane.start + lane).access(kind, memory), start, chunk_len)?;
                }
                rows[lane] = 4 * chunk as usize;
            });
            each!(index in 0..blocks.len() => {
                let (lanes, mut block) = (registers.view::<u32>(blocks[index]), [0; PLANE]);
                let word = |at: usize| &words[rows[8 * index + at / 4] + at % 4];
                each!(at in 0..PLANE => block[at] = match STORE {
                    true => lanes.lane(plane.start + at).get(),
                    false => word(at).load(Relaxed),
                });
                let block = if transposed { transpose(&block) } else { block };
                each!(at in 0..PLANE => match STORE {
                    true => word(at).store(block[at], Relaxed),
                    false => lanes.lane(plane.start + at).set(block[at]),
                });
            });
        }
        Ok(())
    }
}
