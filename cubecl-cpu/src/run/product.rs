//! Products of matrices that are spread over the registers of several units.

use core::ops::Range;

use cubecl_ir::DType;

use super::blocks::PLANE;
use super::group::Group;
use crate::lanes::multiply;
use crate::program::Step;
use crate::registers::{CHUNK, Reg, Registers, each};

/// Which element of a row-major matrix each register of each unit holds.
pub(crate) struct FragmentLayout {
    units: usize,
    /// By register, then by unit.
    elements: Box<[u16]>,
}

/// `a * b` in `f32`, by each plane. A step's inputs are the registers of `a` and then those of `b`.
pub(crate) struct Product {
    /// `m`, `n` and `k`
    pub shape: [usize; 3],
    /// Of `a`, `b` and the result.
    pub layouts: [FragmentLayout; 3],
}

impl FragmentLayout {
    /// `position` gives the row and the column for a unit and a register.
    pub fn new(
        units: usize,
        registers: usize,
        columns: usize,
        position: impl Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        let positions = (0..registers * units).map(|at| position(at % units, at / units));
        Self { units, elements: positions.map(|(row, at)| (row * columns + at) as u16).collect() }
    }

    /// The length of the dot products of one of NVIDIA's instructions.
    pub fn depth(input: DType) -> usize {
        32 / input.size()
    }

    /// The row and column of one of a unit's sums in those instructions.
    #[inline(always)]
    pub fn sum_position(lane: usize, sum: usize) -> (usize, usize) {
        (lane / 4 + 8 * (sum / 2 % 2), 8 * (sum / 4) + 2 * (lane % 4) + sum % 2)
    }

    /// The left operand of those instructions, with each word unpacked to a register per element.
    pub fn left(input: DType) -> Self {
        let per_word = 4 / input.size();
        Self::new(PLANE, 4 * per_word, Self::depth(input), |lane, element| {
            let (word, part) = (element / per_word, element % per_word);
            (lane / 4 + 8 * (word % 2), per_word * (lane % 4 + 4 * (word / 2)) + part)
        })
    }

    /// Calls `visit` on each lane of some registers, with the element that it holds.
    #[inline(always)]
    fn visit(
        &self,
        (file, first_lane): (&Registers, usize),
        registers: &[Reg],
        mut visit: impl FnMut(&core::cell::Cell<u32>, usize),
    ) {
        let span = self.units.min(CHUNK);
        each!(register in 0..registers.len() => {
            let view = file.view::<u32>(registers[register]);
            each!(part in 0..self.units / span => {
                let lane = first_lane + part * span;
                let cells = &view.chunk(lane / CHUNK).lanes()[lane % CHUNK..][..span];
                let elements = &self.elements[register * self.units + part * span..][..span];
                each!(at in 0..span => visit(&cells[at], elements[at] as usize));
            });
        });
    }

    pub fn gather(&self, from: (&Registers, usize), registers: &[Reg], matrix: &mut [f32]) {
        self.visit(from, registers, |cell, element| matrix[element] = f32::from_bits(cell.get()));
    }

    /// The registers must be varying.
    pub fn scatter(&self, matrix: &[f32], to: (&Registers, usize), registers: &[Reg]) {
        self.visit(to, registers, |cell, element| cell.set(matrix[element].to_bits()));
    }
}

impl Product {
    /// That of [`Matrix::Multiply`](cubecl_ir::Matrix::Multiply), once its words are unpacked.
    pub fn mma(input: DType) -> Self {
        let per_word = 4 / input.size();
        let right = FragmentLayout::new(PLANE, 2 * per_word, 8, |lane, element| {
            (per_word * (lane % 4 + 4 * (element / per_word)) + element % per_word, lane / 4)
        });
        let sums = FragmentLayout::new(PLANE, 4, 8, FragmentLayout::sum_position);
        Self {
            shape: [16, 8, FragmentLayout::depth(input)],
            layouts: [FragmentLayout::left(input), right, sums],
        }
    }

    pub fn run(&self, group: &Group, step: &Step, scratch: &mut Vec<f32>) {
        let ([m, n, k], [in_a, in_b, in_result]) = (self.shape, &self.layouts);
        scratch.resize(m * k + k * n + m * n, 0.0);
        let (a, rest) = scratch.split_at_mut(m * k);
        let (b, result) = rest.split_at_mut(k * n);
        let (a_registers, b_registers) = step.inputs.split_at(m * k / in_a.units);
        step.outputs.iter().for_each(|&output| _ = group.registers.define(output, true));
        for Range { start, .. } in group.mask.planes(in_a.units) {
            let plane = (&group.registers, start);
            in_a.gather(plane, a_registers, a);
            in_b.gather(plane, b_registers, b);
            result.fill(0.0);
            multiply(a, b, result, [n, k]);
            in_result.scatter(result, plane, &step.outputs);
        }
    }
}
