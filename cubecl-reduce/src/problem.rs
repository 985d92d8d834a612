//! A reduction of any layout, as outputs that each have a sequence of lines.

use core::cmp::Reverse;

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Error, Result};
use cubecl_std::layout::{Axis, line_width, merge_axes};

/// The least that a device fetches from memory.
const SECTOR_BYTES: usize = 32;

/// The kept and the reduced axes, each in the order of the input's memory and merged.
pub struct Problem {
    pub input: TensorHandle,
    /// The input's axes in that order, the kept ones first.
    pub order: Vec<usize>,
    /// Sizes and strides count lines here and in `reduced`.
    pub kept: Vec<Axis>,
    pub reduced: Vec<Axis>,
    /// From an element's place among the reduced ones to its index, if they differ.
    pub indices: Option<Vec<Axis>>,
    /// Whether neighbours in memory belong to different outputs, as do the lanes of a line.
    pub is_across: bool,
    pub width: usize,
}

/// What a kernel can cope with.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub ignores_index: bool,
    /// The widest line along the reduced axes.
    pub width_along: usize,
    /// The widest line across outputs.
    pub width_across: usize,
}

/// Where an axis belongs in memory. One that repeats an element goes outermost.
fn spacing(stride: usize) -> usize {
    stride.wrapping_sub(1)
}

fn len(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

fn column(axes: &[Axis<2>], tensor: usize) -> Vec<Axis> {
    axes.iter().map(|axis| Axis { size: axis.size, strides: [axis.strides[tensor]] }).collect()
}

impl Problem {
    /// `axes` are the input's, in rising order.
    pub fn new(
        device: &DeviceInfo,
        input: &TensorHandle,
        axes: &[usize],
        abilities: Abilities,
    ) -> Result<Self> {
        let (shape, strides) = (input.shape(), input.strides());
        let mut order = Vec::from_iter(0..input.rank());
        order.sort_by_key(|axis| (axes.contains(axis), Reverse(spacing(strides[*axis]))));
        let (kept, reduced) = order.split_at(input.rank() - axes.len());
        let pick = |from: &[usize], axes: &[usize]| Vec::from_iter(axes.iter().map(|&i| from[i]));

        let mut index_strides = strides.to_vec();
        if !abilities.ignores_index {
            axes.iter().rfold(1, |step, &axis| {
                index_strides[axis] = step;
                step * shape[axis]
            });
        }
        let is_in_order = reduced.iter().filter(|&&axis| shape[axis] > 1).is_sorted();
        let both = [&*pick(strides, reduced), &*pick(&index_strides, reduced)];
        let both = merge_axes(&pick(shape, reduced), both);
        let indices = (!abilities.ignores_index && !is_in_order).then(|| column(&both, 1));
        let mut reduced = column(&both, 0);
        let mut kept = merge_axes(&pick(shape, kept), [&pick(strides, kept)]);

        // This leaves room for a kernel to step past the end.
        let (longest, limit) = (len(&kept).max(len(&reduced)) as u64, device.max_address() / 2);
        if longest > limit {
            return Err(Error::LimitExceeded {
                what: "the number of results, or of elements for each".into(),
                requested: longest,
                limit,
                remedy: "reduce the tensor in parts",
            });
        }

        let innermost = |axes: &[Axis]| axes.last().map_or(usize::MAX, |i| spacing(i.strides[0]));
        let is_kept_innermost = innermost(&kept) < innermost(&reduced);
        let has_short_runs = matches!(*reduced, [.., outer, inner]
            if inner.size.saturating_mul(input.dtype().size()) < SECTOR_BYTES
                && innermost(&kept) < spacing(outer.strides[0]));
        let is_across = is_kept_innermost || has_short_runs;

        let all = Vec::from_iter(kept.iter().chain(&reduced));
        let sizes = Vec::from_iter(all.iter().map(|axis| axis.size));
        let steps = Vec::from_iter(all.iter().map(|axis| axis.strides[0]));
        let merged = input.as_strided(&sizes, &steps, input.offset())?;
        let (lined, most) = match is_across {
            true => (kept.len() - 1, abilities.width_across),
            false if reduced.is_empty() => (0, 1),
            false => (all.len() - 1, abilities.width_along),
        };
        let width = line_width(&merged, lined).min(most);
        for (index, axis) in kept.iter_mut().chain(&mut reduced).enumerate() {
            *(if index == lined { &mut axis.size } else { &mut axis.strides[0] }) /= width;
        }
        Ok(Self { input: input.flat_extent(), order, kept, reduced, indices, is_across, width })
    }

    /// The number of outputs, or of lines of them if the problem `is_across`.
    pub fn outputs(&self) -> usize {
        len(&self.kept)
    }

    pub fn line_bytes(&self) -> usize {
        self.width * self.input.dtype().size()
    }

    /// The number of lines that each of those takes in.
    pub fn lines(&self) -> usize {
        len(&self.reduced)
    }
}
