//! Cutting an expression into kernels that a device can take, and launching them.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use cubecl::Result;
use cubecl::compose::{Program, Steps};
use cubecl::prelude::*;
use smallvec::SmallVec;

use super::{Expression, Node, Source, steps};
use crate::layout::ViewMut;
use crate::{Elementwise, check};

/// With these two limits, a kernel's parameters fit the 4 KiB that every CUDA card has, and it
/// compiles in well under a second.
const MAX_TENSORS: usize = 12;
const MAX_CALLS: usize = 96;
/// A cast has no parameter and compiles to little, so those around each 16-bit step count apart.
const MAX_CASTS: usize = 3 * MAX_CALLS;

#[cube(launch)]
fn expression<T: Element>(steps: Steps, mut output: ViewMut<'_, T>, #[define(T)] dtype: DType) {
    if ABSOLUTE_POS < output.len() {
        output.write(ABSOLUTE_POS, steps.run(ABSOLUTE_POS, output.line_size()));
    }
}

impl Expression {
    /// The result, in a new contiguous tensor. A bare tensor gives itself.
    ///
    /// An expression of more than 96 scalars and operations, or 288 casts, or of more tensors than
    /// 12 or than the device can bind, takes several kernels, and gives the same values.
    pub fn evaluate(&self, client: &ComputeClient) -> Result<TensorHandle> {
        if let Some(tensor) = self.as_tensor() {
            return Ok(tensor.clone());
        }
        let mut output = TensorHandle::empty(client, self.dtype(), self.shape())?;
        self.evaluate_into(client, &mut output)?;
        Ok(output)
    }

    /// [`evaluate`](Self::evaluate) into a tensor of the result's type and shape, which overlaps
    /// none in the expression.
    pub fn evaluate_into(&self, client: &ComputeClient, output: &mut TensorHandle) -> Result<()> {
        let graph = Graph::of(self);
        let whole = Vec::from_iter((0..graph.0.len()).map(|index| graph.part(index)));
        check::output(output, self.dtype(), self.shape(), &inputs(&whole))?;
        let max_tensors = (client.info().limits.max_buffers as usize).saturating_sub(1);
        let max_tensors = max_tensors.min(MAX_TENSORS);
        let last =
            if fits(&whole, max_tensors) { whole } else { graph.cut(client, max_tensors)? };
        graph.launch(client, &last, output)
    }
}

/// The nodes of an expression, each once and after its operands, with the indices of those.
struct Graph<'a>(Vec<(&'a Node, SmallVec<[usize; 3]>)>);

/// A node of the graph that one kernel reads from a tensor, or else computes.
#[derive(Clone)]
struct Part {
    index: usize,
    tensor: Option<Rc<TensorHandle>>,
    is_cast: bool,
}

/// The parts of one kernel, in the graph's order. The last is its result.
type Kernel = Vec<Part>;

fn inputs(kernel: &[Part]) -> SmallVec<[&TensorHandle; MAX_TENSORS]> {
    kernel.iter().filter_map(|part| part.tensor.as_deref()).collect()
}

fn fits(kernel: &[Part], max_tensors: usize) -> bool {
    let tensors = inputs(kernel).len();
    let casts = kernel.iter().filter(|part| part.is_cast).count();
    tensors <= max_tensors && casts <= MAX_CASTS && kernel.len() - tensors - casts <= MAX_CALLS
}

impl<'a> Graph<'a> {
    fn of(root: &'a Expression) -> Self {
        let (mut nodes, mut indices) = (Vec::new(), HashMap::new());
        let mut path = vec![(root, SmallVec::new())];
        while let Some((expression, mut operands)) = path.pop() {
            let Some(next) = expression.0.operands.get(operands.len()) else {
                indices.insert(Arc::as_ptr(&expression.0), nodes.len());
                nodes.push((&*expression.0, operands));
                continue;
            };
            let known = indices.get(&Arc::as_ptr(&next.0)).copied();
            operands.extend(known);
            path.push((expression, operands));
            path.extend(known.is_none().then(|| (next, SmallVec::new())));
        }
        Self(nodes)
    }

    fn part(&self, index: usize) -> Part {
        match &self.0[index].0.source {
            Source::Tensor(tensor) => {
                Part { index, tensor: Some(Rc::new(tensor.clone())), is_cast: false }
            }
            Source::Call(_) => Part { index, tensor: None, is_cast: false },
            Source::Cast(_) => Part { index, tensor: None, is_cast: true },
        }
    }

    /// Evaluates operands wherever a node's kernel would grow too large, and gives the root's.
    fn cut(&self, client: &ComputeClient, max_tensors: usize) -> Result<Kernel> {
        let mut last_user = vec![0; self.0.len()];
        for (index, (_, operands)) in self.0.iter().enumerate() {
            operands.iter().for_each(|&operand| last_user[operand] = index);
        }
        let mut kernels = Vec::<Kernel>::new();
        for (index, (_, operands)) in self.0.iter().enumerate() {
            let kernel = loop {
                let parts = operands.iter().flat_map(|&operand| kernels[operand].clone());
                let mut kernel = Vec::from_iter(parts.chain([self.part(index)]));
                kernel.sort_by_key(|part| (part.index, part.tensor.is_none()));
                kernel.dedup_by_key(|part| part.index);
                let largest = operands.iter().copied().max_by_key(|&it| kernels[it].len());
                match largest.filter(|&it| kernels[it].len() > 1 && !fits(&kernel, max_tensors)) {
                    Some(largest) => kernels[largest] = self.store(client, &kernels[largest])?,
                    None => break kernel,
                }
            };
            // This frees the temporary tensors that nothing will read again.
            for &operand in operands.iter().filter(|&&operand| last_user[operand] == index) {
                kernels[operand] = Vec::new();
            }
            kernels.push(kernel);
        }
        Ok(kernels.pop().unwrap_or_default())
    }

    /// Runs a kernel into a temporary tensor, and gives the kernel that only reads that.
    fn store(&self, client: &ComputeClient, kernel: &[Part]) -> Result<Kernel> {
        let index = kernel[kernel.len() - 1].index;
        let Node { dtype, shape, .. } = self.0[index].0;
        let mut tensor = TensorHandle::empty(client, *dtype, shape)?;
        self.launch(client, kernel, &mut tensor)?;
        Ok(vec![Part { index, tensor: Some(Rc::new(tensor)), is_cast: false }])
    }

    fn launch(
        &self,
        client: &ComputeClient,
        kernel: &[Part],
        output: &mut TensorHandle,
    ) -> Result<()> {
        let dtype = output.dtype();
        // All loads come first, so that they are in flight together.
        let (inputs, mut loads) = (inputs(kernel), 0..);
        let mut calls = inputs.len()..;
        let next = |part: &Part| if part.tensor.is_some() { loads.next() } else { calls.next() };
        let order = SmallVec::<[_; 32]>::from_iter(kernel.iter().filter_map(next));
        let step_of = |index: &usize| order[kernel.partition_point(|part| part.index < *index)];
        Elementwise::new().run(client, &inputs, output, |pass| {
            let loads = Vec::from_iter(pass.inputs.iter().map(steps::load));
            let mut program = Program::new();
            for load in &loads {
                program.push(load, &[])?;
            }
            for part in kernel {
                let (node, operands) = &self.0[part.index];
                if let (None, Source::Call(call) | Source::Cast(call)) =
                    (&part.tensor, &node.source)
                {
                    program
                        .push(call, &SmallVec::<[_; 3]>::from_iter(operands.iter().map(step_of)))?;
                }
            }
            expression::launch(client, pass.grid, &program, pass.output.view_mut(), dtype)
        })
    }
}
