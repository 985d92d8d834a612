//! A warpgroup's products. Each of its planes computes its own 16 rows, when it waits for them.

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use cubecl_ir::{DType, Matrix, MemoryId, SharedOperand, e4m3, e5m2};
use cubecl_runtime::AccessKind;
use half::f16;

use super::blocks::{CHUNK_BYTES, PLANE};
use super::fp8_sums::multiply_fp8;
use super::group::Group;
use super::product::FragmentLayout;
use super::{Actor, AsyncAccess, Event, Outcome, Worker};
use crate::lanes::multiply;
use crate::program::{Place, Step};
use crate::registers::{Reg, each};

/// The rows of a product that one plane has.
const ROWS: usize = 16;
/// The bits of an `f32` that tf32 has.
pub(crate) const TF32_MASK: u32 = !0 << 13;

/// The operands of one plane's part of a product.
pub(super) struct Multiplication {
    pub by: Actor,
    pub sums: MemoryId,
    accumulate: bool,
    /// The type of `a`.
    input: DType,
    a: Left,
    b: Factor,
}

enum Left {
    Shared(Factor),
    /// Row by row.
    Values(Vec<f32>),
}

/// Rows of `a`, or columns of `b`, in shared memory.
#[derive(Clone, PartialEq)]
struct Factor {
    memory: MemoryId,
    is_k_major: bool,
    /// The elements of each chunk, in the order that they have before swizzling.
    chunks: Vec<Range<usize>>,
}

impl Multiplication {
    fn reads(&self) -> impl Iterator<Item = AsyncAccess<'_>> {
        let a = if let Left::Shared(a) = &self.a { Some(a) } else { None };
        a.into_iter().chain([&self.b]).map(|Factor { memory, chunks, .. }| {
            let access = self.by.access(AccessKind::Read, *memory);
            AsyncAccess { access, cube: self.by.cube, runs: chunks }
        })
    }
}

/// Calls `visit` on the values in a word, in order.
#[inline(always)]
fn unpack(word: u32, input: DType, mut visit: impl FnMut(usize, f32)) {
    match input {
        DType::F16 => each!(at in 0..2 => {
            visit(at, f16::from_bits((word >> (16 * at)) as u16).to_f32_const());
        }),
        DType::BF16 => each!(at in 0..2 => visit(at, f32::from_bits(word >> (16 * at) << 16))),
        DType::E4M3 => {
            each!(at in 0..4 => visit(at, e4m3::from_bits((word >> (8 * at)) as u8).to_f32()))
        }
        DType::E5M2 => {
            each!(at in 0..4 => visit(at, e5m2::from_bits((word >> (8 * at)) as u8).to_f32()))
        }
        DType::I8 => each!(at in 0..4 => visit(at, f32::from((word >> (8 * at)) as i8))),
        _ => visit(0, f32::from_bits(word & TF32_MASK)),
    }
}

impl Worker<'_> {
    pub(super) fn warpgroup(&mut self, group: &Group, step: &Step, op: Matrix) -> Outcome {
        // The planes mostly share their right operands.
        let mut decoded = Vec::new();
        for lanes in group.mask.planes(PLANE) {
            let by = group.actor(lanes.start);
            let products = &mut self.cubes[by.cube].flights.products;
            match op {
                Matrix::WarpgroupMultiply { input, sums, a, b } => {
                    let scalar = |at: usize| group.registers.get(step.inputs[at], lanes.start);
                    let (last, first_row) = (step.inputs.len() - 1, by.unit / PLANE % 4 * ROWS);
                    let a = match a {
                        Some(a) => Left::Shared(self.factor(by, a, scalar(1), first_row, ROWS)?),
                        None => {
                            let mut values = vec![0.0; ROWS * FragmentLayout::depth(input)];
                            let from = (&group.registers, lanes.start);
                            FragmentLayout::left(input).gather(
                                from,
                                &step.inputs[1..last],
                                &mut values,
                            );
                            Left::Values(values)
                        }
                    };
                    let b = self.factor(by, b, scalar(last), 0, 2 * self.sums(sums).len())?;
                    let accumulate = scalar(0) & 1 == 1;
                    let product = Multiplication { by, sums, accumulate, input, a, b };
                    product.reads().try_for_each(|read| self.notify(Event::Started(read)))?;
                    self.cubes[by.cube].flights.products.push(by.unit / PLANE, product);
                }
                Matrix::WarpgroupCommit => products.commit(by.unit / PLANE),
                Matrix::WarpgroupWait(pending) => {
                    let due = Vec::from_iter(core::iter::from_fn(|| {
                        products.pop_due(by.unit / PLANE, pending)
                    }));
                    for run in due.chunk_by(|a, b| (a.sums, a.input) == (b.sums, b.input)) {
                        self.accumulate(group, lanes.start, run, &mut decoded);
                    }
                    let mut reads = due.iter().flat_map(Multiplication::reads);
                    reads.try_for_each(|read| self.notify(Event::Completed(read, None)))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn sums(&self, sums: MemoryId) -> Range<Reg> {
        match &self.program.places[sums.index()] {
            Place::Array(registers) => registers.clone(),
            _ => 0..0,
        }
    }

    /// Finds `count` rows of an operand, from row `first` on.
    fn factor(
        &self,
        by: Actor,
        SharedOperand { memory, swizzle, panel }: SharedOperand,
        index: u64,
        first: usize,
        count: usize,
    ) -> Outcome<Factor> {
        let (ty, len) = (self.program.kernel[memory].ty, self.elements(by.cube, memory).len());
        let (size, depth) = (ty.size(), FragmentLayout::depth(ty));
        let (span, chunk) = (swizzle.span() as usize / size, CHUNK_BYTES / size);
        let access = by.access(AccessKind::Read, memory);
        let mut chunks = Vec::with_capacity(2 * count);
        let index = self.within(access, index, 0)?.start;
        each!(at in 0..2 * count => {
            let offset = match panel {
                None => (first + at / 2) * span + at % 2 * chunk,
                Some(panel) => {
                    let (k, row) = (at % depth, first + at / depth * chunk);
                    row / span * panel as usize + k * span + row % span
                }
            };
            let start = swizzle.apply(((index + offset) * size) as u64) as usize / size;
            if start + chunk > len {
                self.within(access, start as u64, chunk)?;
            }
            chunks.push(start..start + chunk);
        });
        Ok(Factor { memory, is_k_major: panel.is_none(), chunks })
    }

    /// The values of a factor, with these distances between its rows and along its depth.
    fn decode(&self, cube: usize, factor: &Factor, [across, along]: [usize; 2]) -> Vec<f32> {
        let (input, words) =
            (self.program.kernel[factor.memory].ty, self.shared_words(cube, factor.memory));
        let (per_word, depth) = (4 / input.size(), FragmentLayout::depth(input));
        let mut values = vec![0.0; factor.chunks.len() * 4 * per_word];
        each!(at in 0..factor.chunks.len() => {
            let (first, step) = match factor.is_k_major {
                true => (at / 2 * across + at % 2 * 4 * per_word * along, along),
                false => (at / depth * 4 * per_word * across + at % depth * along, across),
            };
            let chunk = &words[factor.chunks[at].start / per_word..][..4];
            each!(word in 0..4 => unpack(chunk[word].load(Relaxed), input, |part, value| {
                values[first + (word * per_word + part) * step] = value;
            }));
        });
        values
    }

    /// Calls `visit` on each sum of a plane, with its index in their row-major matrix.
    #[inline(always)]
    fn each_sum(
        &self,
        group: &Group,
        first_lane: usize,
        memory: MemoryId,
        mut visit: impl FnMut(&Cell<u32>, usize),
    ) {
        let sums = self.sums(memory);
        let columns = 2 * sums.len();
        each!(sum in 0..columns / 2 => {
            let lanes = group.registers.view::<u32>(sums.start + sum as Reg);
            each!(lane in 0..PLANE => {
                let (row, column) = FragmentLayout::sum_position(lane, sum);
                visit(lanes.lane(first_lane + lane), row * columns + column);
            });
        });
    }

    /// Carries out one plane's products of one left type into the same sums.
    fn accumulate(
        &self,
        group: &Group,
        first_lane: usize,
        products: &[Multiplication],
        decoded: &mut Vec<(Factor, Vec<f32>)>,
    ) {
        let (memory, registers) = (products[0].sums, &group.registers);
        let (sums, is_int) = (self.sums(memory), self.program.kernel[memory].ty == DType::I32);
        let columns = 2 * sums.len();
        sums.clone().for_each(|register| registers.expand(register));
        let mut totals = vec![0.0; ROWS * columns];
        let (input, depth) = (products[0].input, FragmentLayout::depth(products[0].input));
        // How products of 8-bit floats are cut depends on the old sums.
        if input.is_fp8() {
            self.each_sum(group, first_lane, memory, |cell, at| {
                totals[at] = f32::from_bits(cell.replace(0))
            });
        }
        for (index, product) in products.iter().enumerate() {
            let known = decoded.iter().position(|(known, _)| *known == product.b);
            let at = known.unwrap_or_else(|| {
                decoded
                    .push((product.b.clone(), self.decode(group.cube, &product.b, [1, columns])));
                decoded.len() - 1
            });
            let a = match &product.a {
                Left::Shared(a) => &self.decode(group.cube, a, [depth, 1]),
                Left::Values(values) => values,
            };
            if !product.accumulate {
                totals.fill(0.0);
                sums.clone().for_each(|register| {
                    each!(lane in 0..PLANE => registers.set(register, first_lane + lane, 0));
                });
            }
            let (b, right) = (&decoded[at].1, self.program.kernel[product.b.memory].ty);
            match input.is_fp8() {
                true => multiply_fp8(a, b, &mut totals, [input, right]),
                false => multiply(a, b, &mut totals, [columns, depth]),
            }
            // `totals` is `f32`, which holds integer sums exactly only for one step at a time.
            if is_int || index + 1 == products.len() {
                self.each_sum(group, first_lane, memory, |cell, at| {
                    cell.set(match is_int {
                        true => cell.get().wrapping_add(totals[at] as i32 as u32),
                        false => (f32::from_bits(cell.get()) + totals[at]).to_bits(),
                    });
                });
                totals.fill(0.0);
            }
        }
    }
}
