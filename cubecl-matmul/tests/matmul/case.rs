//! A product with seeded operands in poisoned storage, and its right result.

use std::collections::HashSet;

use cubecl::matmul::{Epilogue, Matmul, Plan, Position, QuantizedWeights};
use cubecl::prelude::*;
use cubecl::{BackendKind, Feature, Result};
use cubecl_std::testing::{Rng, download_f64, offsets, round_to, upload_f64};

/// How a tensor lies in its storage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Rows,
    Columns,
    /// Rows that start at multiples of 16 elements, with gaps around them.
    PaddedRows,
    PaddedColumns,
    /// Rows at an odd offset and an odd pitch.
    Unaligned,
    /// No stride is 1, and the batch axes count fastest.
    Scattered,
}

/// A tensor, and the host's copy of its whole storage.
pub struct Mirror {
    pub tensor: TensorHandle,
    pub storage: Vec<f64>,
}

/// The storage index of each element, with the last axis counting fastest.
fn indices(shape: &[usize], strides: &[usize], offset: usize) -> Vec<usize> {
    offsets(shape, strides).into_iter().map(|index| offset + index).collect()
}

impl Mirror {
    /// Whatever `values` does not fill is NaN, or 77 for integers.
    pub fn new(
        client: &ComputeClient,
        dtype: DType,
        shape: &[usize],
        order: Order,
        values: impl Iterator<Item = f64>,
    ) -> Result<Self> {
        let mut axes = Vec::from_iter((0..shape.len()).rev());
        match order {
            Order::Columns | Order::PaddedColumns if axes.len() > 1 => axes.swap(0, 1),
            Order::Scattered => axes.reverse(),
            _ => {}
        }
        let (offset, mut step, pitch): (_, _, fn(usize) -> usize) = match order {
            Order::Rows | Order::Columns => (0, 1, |size| size),
            Order::PaddedRows | Order::PaddedColumns => {
                (32, 1, |size| (size + 1).next_multiple_of(16))
            }
            Order::Unaligned => (3, 1, |size| (size + 1) | 1),
            Order::Scattered => (1, 2, |size| size + 1),
        };
        let mut strides = vec![0; shape.len()];
        for axis in axes {
            strides[axis] = step;
            step = pitch(step * shape[axis]);
        }
        let mut storage = vec![if dtype.is_float() { f64::NAN } else { 77.0 }; offset + step + 32];
        for (index, value) in indices(shape, &strides, offset).into_iter().zip(values) {
            storage[index] = round_to(dtype, value);
        }
        let flat = upload_f64(client, dtype, &storage, &[storage.len()])?;
        Ok(Self { tensor: flat.as_strided(shape, &strides, offset)?, storage })
    }

    /// Its elements, as broadcast to a shape.
    fn values(&self, shape: &[usize]) -> Result<Vec<f64>> {
        let view = self.tensor.broadcast(shape)?;
        let indices = indices(shape, view.strides(), view.offset());
        Ok(indices.into_iter().map(|index| self.storage[index]).collect())
    }

    /// What the device's storage now holds.
    pub fn download(&self, client: &ComputeClient) -> Result<Vec<f64>> {
        download_f64(client, &self.tensor.as_strided(&[self.storage.len()], &[1], 0)?)
    }
}

/// An epilogue that is not linear, and differs at each position.
#[cube(operation(Stamp: Epilogue))]
fn stamp<F: Float>(value: F, at: Position) -> F {
    value.max(F::ZERO) + F::cast_from((at.batch * 7 + at.row * 3 + at.column) % 11)
}

/// What A and B stand for, beside their elements.
#[derive(Clone, Debug, PartialEq)]
pub enum Narrow {
    /// With scales of these shapes.
    Scaled([Vec<usize>; 2]),
    /// B is codes of `bits` bits.
    Quantized { bits: usize, group: usize },
}

#[derive(Clone, Debug)]
pub struct Case {
    /// The batch axes of A and of B.
    pub batches: [&'static [usize]; 2],
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub input: DType,
    /// The type of B, if it is not that of A.
    pub right: Option<DType>,
    pub narrow: Option<Narrow>,
    /// The sizes of groups of A's rows. B then has one batch axis, and A none.
    pub groups: Option<&'static [u32]>,
    pub output: DType,
    /// Of A, B and the output.
    pub orders: [Order; 3],
    pub alpha: f64,
    pub beta: f64,
    pub bias: Option<(DType, Vec<usize>)>,
    pub has_epilogue: bool,
    pub tf32: bool,
    pub fast_sums: bool,
    /// Whether operands are -1, 0 or 1, so that nothing is rounded before the output.
    pub is_exact: bool,
    /// A plan to check in place of those that are offered.
    pub plan: Option<&'static str>,
    /// Replaces each plan's own number of splits.
    pub splits: Option<usize>,
}

impl Case {
    pub fn new(input: DType, [m, k, n]: [usize; 3]) -> Self {
        Self {
            batches: [&[], &[]],
            m,
            k,
            n,
            input,
            right: None,
            narrow: None,
            groups: None,
            output: match input {
                DType::I8 => DType::I32,
                DType::E4M3 | DType::E5M2 => DType::BF16,
                _ => input,
            },
            orders: [Order::Rows; 3],
            alpha: 1.0,
            beta: 0.0,
            bias: None,
            has_epilogue: false,
            tf32: false,
            fast_sums: false,
            is_exact: false,
            plan: None,
            splits: None,
        }
    }

    fn random(&self, seed: u64, dtype: DType) -> impl Iterator<Item = f64> + use<> {
        let (mut rng, is_exact) = (Rng::new(seed), self.is_exact);
        std::iter::repeat_with(move || {
            let uniform = rng.unit() * 2.0 - 1.0;
            match (is_exact, dtype.is_float()) {
                (true, _) => (uniform * 1.5).round(),
                (false, true) => uniform,
                (false, false) => (uniform * 128.0).floor(),
            }
        })
    }

    /// Checks each plan that a device offers, and that `is_wanted`. It gives their number.
    pub fn check(
        &self,
        client: &ComputeClient,
        mut is_wanted: impl FnMut(Plan) -> bool,
    ) -> Result<usize> {
        let Self { m, k, n, input, output, .. } = *self;
        let tensor = |seed, dtype, batch: &[usize], sides: &[usize], order| {
            Mirror::new(client, dtype, &[batch, sides].concat(), order, self.random(seed, dtype))
        };
        let a = tensor(1, input, self.batches[0], &[m, k], self.orders[0])?;
        let b = tensor(2, self.right.unwrap_or(input), self.batches[1], &[k, n], self.orders[1])?;
        let bias =
            self.bias.as_ref().map(|(dtype, shape)| tensor(3, *dtype, &[], shape, Order::Rows));
        let bias = bias.transpose()?;
        let [left, right] = self.batches.map(|batch| batch.iter().rev().chain([&1; 4]));
        let rank = self.batches[0].len().max(self.batches[1].len());
        let mut batch =
            Vec::from_iter(left.zip(right).take(rank).map(|(&x, &y)| if x == 1 { y } else { x }));
        batch.reverse();
        let all = [&batch[..], &[m, n]].concat();
        let shape = &all[usize::from(self.groups.is_some())..];
        let new_output = || {
            let old = self.random(4, output).take(if self.beta == 0.0 { 0 } else { usize::MAX });
            Mirror::new(client, output, shape, self.orders[2], old)
        };

        let (mut scales, mut quantized) = (None, None);
        match self.narrow {
            Some(Narrow::Scaled(ref shapes)) => {
                scales =
                    Some([self.scales(client, 0, &shapes[0])?, self.scales(client, 1, &shapes[1])?])
            }
            Some(Narrow::Quantized { bits, group }) => {
                quantized = Some(self.weights(client, bits, group)?)
            }
            None => {}
        }
        let sizes =
            self.groups.map(|sizes| client.upload(sizes).map(TensorHandle::from)).transpose()?;

        let mut product = match &quantized {
            Some((weights, _)) => Matmul::quantized(&a.tensor, weights),
            None => Matmul::new(&a.tensor, &b.tensor),
        };
        product =
            product.alpha(self.alpha).beta(self.beta).tf32(self.tf32).fast_sums(self.fast_sums);
        if let Some([left, right]) = &scales {
            product = product.scales(&left.tensor, &right.tensor);
        }
        if let Some(sizes) = &sizes {
            product = product.groups(sizes);
        }
        if let Some(bias) = &bias {
            product = product.bias(&bias.tensor);
        }
        let mut plans = match self.plan {
            Some(plan) => vec![plan.parse()?],
            None => product.plans(&new_output()?.tensor)?,
        };
        if let Some(splits) = self.splits {
            plans = plans
                .iter()
                .map(|plan| format!("{plan},splits={splits}").parse())
                .collect::<Result<_>>()?;
        }
        plans.retain(|&plan| is_wanted(plan));
        if plans.is_empty() {
            return Ok(0);
        }
        let b = quantized.as_ref().map_or(&b, |(_, values)| values);
        let values = |side: usize, operand: &Mirror, sides: [usize; 2]| {
            let values = operand.values(&[&batch[..], &sides].concat())?;
            scales
                .as_ref()
                .map_or(Ok(values.clone()), |scales| scaled(values, &scales[side], &batch, sides))
        };
        let (a, b) = (values(0, &a, [m, k])?, values(1, b, [k, n])?);
        let bias = bias.as_ref().map(|bias| bias.values(&all)).transpose()?;
        let expected = self.expected(&a, &b, bias.as_deref(), &new_output()?);
        let check = |&plan: &Plan| {
            let (mut out, product) = (new_output().unwrap(), product.clone().plan(plan));
            let outcome = match self.has_epilogue {
                true => product.epilogue(Stamp).run_into(client, &mut out.tensor),
                false => product.run_into(client, &mut out.tensor),
            };
            let context = format!("`{plan}` on {}, for {self:?}", client.info().id);
            let found = outcome.and_then(|()| out.download(client));
            let found = found.unwrap_or_else(|error| panic!("{context}: {error}"));
            for (index, (found, (right, slack))) in found.into_iter().zip(&expected).enumerate() {
                let is_right =
                    (found - right).abs() <= *slack || (found.is_nan() && right.is_nan());
                assert!(
                    is_right,
                    "{context}: storage[{index}] of {:?} is {found}, not {right}",
                    out.tensor
                );
            }
        };
        if client.info().is_gpu {
            // The time goes into compiling, which threads do side by side.
            std::thread::scope(|scope| {
                plans.iter().for_each(|plan| _ = scope.spawn(|| check(plan)))
            });
        } else {
            plans.iter().for_each(check);
        }
        Ok(plans.len())
    }

    /// Powers of two and their halfway points, in a layout that follows the operand's.
    fn scales(&self, client: &ComputeClient, side: usize, shape: &[usize]) -> Result<Mirror> {
        let mut rng = Rng::new(5 + side as u64);
        let values = std::iter::repeat_with(|| rng.pick(&[0.25, 0.5, 0.75, 1.0, -1.5, 2.0]));
        Mirror::new(client, DType::F32, shape, self.orders[side], values)
    }

    /// Seeded weights, and their values as the host computes them.
    fn weights(
        &self,
        client: &ComputeClient,
        bits: usize,
        group: usize,
    ) -> Result<(QuantizedWeights, Mirror)> {
        let shape = |rows: usize| [self.batches[1], &[rows, self.n]].concat();
        let (all, groups, half) =
            (shape(self.k), shape(self.k / group), f64::from(1 << (bits - 1)));
        let codes = self.random(6, DType::I8).map(|code| (code * half / 128.0).floor());
        let codes = Mirror::new(client, DType::I8, &all, self.orders[1], codes)?;
        let scales = self.random(7, self.input).map(|scale| scale / half);
        let scales = Mirror::new(client, self.input, &groups, self.orders[1], scales)?;
        let zeros =
            Mirror::new(client, self.input, &groups, Order::Rows, self.random(8, self.input))?;
        let weights =
            QuantizedWeights::pack(client, &codes.tensor, &scales.tensor, &zeros.tensor, bits)?;

        let (scales, zeros) = (scales.values(&groups)?, zeros.values(&groups)?);
        let values = codes.values(&all)?.into_iter().enumerate().map(|(index, code)| {
            let own = index / self.n / group * self.n + index % self.n;
            code * scales[own] + zeros[own]
        });
        Ok((weights, Mirror::new(client, self.input, &all, Order::Rows, values)?))
    }

    /// The matrix that a row of the output belongs to, unless it follows the last group.
    fn matrix_of(&self, row: usize) -> Option<usize> {
        let Some(sizes) = self.groups else { return Some(row / self.m) };
        (0..sizes.len()).find(|&group| (row as u32) < sizes[..=group].iter().sum())
    }

    /// The right value of each element of the output's storage, and how far off it may be.
    fn expected(
        &self,
        a: &[f64],
        b: &[f64],
        bias: Option<&[f64]>,
        out: &Mirror,
    ) -> Vec<(f64, f64)> {
        let Self { m, k, n, .. } = *self;
        let step = |dtype| match dtype {
            DType::BF16 => 2f64.powi(-8),
            DType::F16 => 2f64.powi(-11),
            DType::F32 => 2f64.powi(-24),
            DType::F64 => 2f64.powi(-53),
            _ => 0.0,
        };
        // Some matrix units truncate their sums, which costs a few steps more than rounding.
        let noise = match self.output {
            DType::F64 | DType::I32 => 16.0 * step(self.output),
            _ if self.tf32 || self.fast_sums => 4.0 * step(DType::F16),
            // Hopper keeps 14 bits of the sum of each 128 terms.
            _ if matches!(self.input, DType::E4M3 | DType::E5M2) => step(DType::F16),
            _ => 16.0 * step(DType::F32),
        };
        let mut expected = Vec::from_iter(out.storage.iter().map(|&value| (value, 0.0)));
        let places = indices(out.tensor.shape(), out.tensor.strides(), out.tensor.offset());
        for (index, place) in places.into_iter().enumerate() {
            let Some(matrix) = self.matrix_of(index / n) else { continue };
            let at = Position::new(matrix, index / n % m, index % n);
            let (mut value, mut size) = (0.0, 0.0);
            let (row, mut column) = ((at.batch * m + at.row) * k, at.batch * k * n + at.column);
            for left in &a[row..row + k] {
                let term = self.alpha * left * b[column];
                (value, size, column) = (value + term, size + term.abs(), column + n);
            }
            let old = if self.beta == 0.0 { 0.0 } else { self.beta * out.storage[place] };
            let added = bias.map_or(0.0, |bias| bias[(at.batch * m + at.row) * n + at.column]);
            (value, size) = (value + old + added, size + old.abs() + added.abs());
            value = if self.has_epilogue { stamp(value, at) } else { value };
            expected[place] = match self.is_exact {
                true => (round_to(self.output, value), 0.0),
                // The last term is for numbers that are subnormal as `f16`.
                false => (value, size * noise + (value.abs() + 1e-4) * step(self.output)),
            };
        }
        expected
    }

    /// Checks every plan of every device, and of the checking device as each of its presets.
    pub fn sweep(&self) {
        self.on_each_device(true);
    }

    /// As [`Case::sweep`] with one plan of each kernel, for what a kernel's plans have in common.
    pub fn sample(&self) {
        self.on_each_device(false);
    }

    fn on_each_device(&self, is_thorough: bool) {
        let only = std::env::var("CUBECL_TEST_KERNEL").ok();
        let mut done = HashSet::new();
        for client in clients() {
            let info = client.info();
            if self.input == DType::F64 && !info.supports(Feature::Float64) {
                continue;
            }
            let mut kernels = HashSet::new();
            // Presets that agree in all of this would run the same code.
            let is_wanted = |plan: Plan| {
                // A software renderer is slow to compile, so it runs one plan of each kernel.
                let is_software = info.backend == BackendKind::Wgpu && !info.is_gpu;
                if (is_software || !is_thorough) && !kernels.insert(plan.kernel()) {
                    return false;
                }
                only.as_ref().is_none_or(|only| only == plan.kernel())
                    && done.insert((plan, info.backend, info.address, info.limits.min_plane_size))
            };
            self.check(&client, is_wanted)
                .unwrap_or_else(|error| panic!("on {}, for {self:?}: {error}", info.id));
        }
    }
}

/// The values of matrices with these sides, times scales for each, for all, or for blocks of 128.
fn scaled(
    mut values: Vec<f64>,
    scales: &Mirror,
    batch: &[usize],
    sides: [usize; 2],
) -> Result<Vec<f64>> {
    let shape = [&[1, 1], scales.tensor.shape()].concat();
    let own = [shape[shape.len() - 2], shape[shape.len() - 1]];
    let scales = scales.values(&[batch, &own].concat())?;
    let block = |axis: usize, index: usize| {
        if own[axis] == sides[axis] { index } else { index / 128 % own[axis] }
    };
    for (index, value) in values.iter_mut().enumerate() {
        let (row, column) = (index / sides[1], index % sides[1]);
        *value *= scales
            [(row / sides[0] * own[0] + block(0, row % sides[0])) * own[1] + block(1, column)];
    }
    Ok(values)
}

/// Every device, with the checker and its presets standing for the CPU.
pub fn clients() -> Vec<ComputeClient> {
    let mut clients = common::clients();
    if std::env::var_os("CUBECL_DEVICE").is_none() {
        clients.retain(|client| client.info().backend != BackendKind::Cpu);
        for client in clients.iter_mut().filter(|it| it.info().backend == BackendKind::Wgpu) {
            *client = cubecl::client(&format!("{},cmma", client.info().id)).unwrap();
        }
        let names = ["cpu-check", "cpu-check:webgpu", "cpu-check:ampere", "cpu-check:hopper"];
        clients.extend(names.map(|name| cubecl::client(name).unwrap()));
    }
    clients
}
