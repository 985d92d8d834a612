//! One product: its text and its operands.

use cubecl::matmul::{Matmul, Plan, QuantizedWeights};
use cubecl::prelude::*;
use cubecl::std::FloatUnary;

use crate::harness::{Pattern, Result};

#[cube(operation(Gelu: FloatUnary), fused_math)]
pub fn gelu<F: Float>(x: Line<F>) -> Line<F> {
    x * ((x * core::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

/// The words that may follow or precede a shape.
const OPTIONS: &str =
    "tn nt tt bias gelu random layer brief weights tensor row block scales fast sums";

/// The experts' rows in the row named [`UNEVEN`]: seeded multiples of 16.
const UNEVEN_SIZES: [usize; 32] = [
    176, 864, 832, 192, 656, 80, 720, 960, 96, 64, 240, 112, 464, 960, 512, 400, 208, 64, 288, 512,
    256, 304, 336, 272, 64, 160, 368, 240, 672, 128, 192, 720,
];
pub const UNEVEN: &str = "32x(64..960)";

/// The terms that share a scale in quantized weights.
const GROUP: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Dense,
    /// With the scales of a `tensor`, a `row` or a `block`.
    Scaled(&'static str),
    /// With weights of this many bits.
    Quantized(usize),
    /// With groups of these sizes.
    Grouped(Vec<usize>),
}

#[derive(Clone)]
pub struct Product {
    pub name: String,
    pub dtype: DType,
    pub kind: Kind,
    pub tf32: bool,
    pub fast_sums: bool,
    /// The batch, M, N and K.
    pub sizes: [usize; 4],
    /// Of A and of B.
    transposed: [bool; 2],
    pub is_fused: bool,
}

/// Random values of one type, which operands are views of.
pub fn pool(client: &ComputeClient, dtype: DType, len: usize) -> Result<TensorHandle> {
    Ok(cubecl::std::cast(client, &Pattern::new(1, |x| x).upload(client, len)?.into(), dtype)?)
}

/// All have one batch axis.
pub struct Operands {
    pub a: TensorHandle,
    pub b: TensorHandle,
    pub out: TensorHandle,
    pub bias: TensorHandle,
    pub scales: Option<[TensorHandle; 2]>,
    pub weights: Option<QuantizedWeights>,
    /// The groups' sizes, and A as one matrix.
    groups: Option<[TensorHandle; 2]>,
}

impl Product {
    /// The product that a row describes, and its other words.
    pub fn parse(row: &str) -> Result<(Self, Vec<&str>)> {
        let (label, rest) = row.trim().split_once(' ').ok_or("it needs a type and a shape")?;
        let is_shape = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
        let is_own = |word: &&str| is_shape(word) || OPTIONS.split(' ').any(|it| it == *word);
        let (own, plans): (Vec<_>, Vec<_>) = rest.split_whitespace().partition(is_own);
        let has = |words: [&str; 2]| words.iter().any(|word| own.contains(word));

        let shape = own.iter().copied().find(is_shape).ok_or("it needs a shape")?;
        let numbers = shape.replace(UNEVEN, "1x1");
        let numbers = numbers.split('x').map(|size| size.parse().ok().filter(|&size| size > 0));
        let mut sizes = match numbers.collect::<Option<Vec<usize>>>().as_deref() {
            Some(&[batch, m, n, k]) => [batch, m, n, k],
            Some(&[m, n, k]) => [1, m, n, k],
            _ => return Err("a shape is MxNxK or BATCHxMxNxK".into()),
        };
        let scales =
            ["row", "block"].into_iter().find(|word| own.contains(word)).unwrap_or("tensor");
        let (dtype, kind) = match label {
            "bf16" => (DType::BF16, Kind::Dense),
            "f16" => (DType::F16, Kind::Dense),
            "f32" | "tf32" => (DType::F32, Kind::Dense),
            "e4m3" => (DType::E4M3, Kind::Scaled(scales)),
            "int4" => (DType::BF16, Kind::Quantized(4)),
            "int8" => (DType::BF16, Kind::Quantized(8)),
            "grouped" => {
                let groups = if shape.starts_with(UNEVEN) {
                    UNEVEN_SIZES.into()
                } else {
                    vec![sizes[1]; sizes[0]]
                };
                (sizes[0], sizes[1]) = (1, groups.iter().sum());
                (DType::BF16, Kind::Grouped(groups))
            }
            _ => {
                return Err(
                    "the types are bf16, f16, f32, tf32, e4m3, int4, int8 and grouped".into()
                );
            }
        };
        let product = Self {
            name: [&["matmul", label], &own[..]].concat().join(" "),
            dtype,
            tf32: label == "tf32",
            fast_sums: own.contains(&"fast"),
            sizes,
            transposed: [
                has(["tn", "tt"]),
                has(["nt", "tt"]) || own.contains(&"weights") || kind != Kind::Dense,
            ],
            kind,
            is_fused: has(["bias", "gelu"]),
        };
        Ok((product, plans))
    }

    pub fn flops(&self) -> usize {
        2 * self.sizes.iter().product::<usize>()
    }

    /// How many matrices B has.
    fn matrices(&self) -> usize {
        if let Kind::Grouped(sizes) = &self.kind { sizes.len() } else { self.sizes[0] }
    }

    /// The group that a row is in, if there are groups.
    pub fn group_of(&self, row: usize) -> Option<usize> {
        let Kind::Grouped(sizes) = &self.kind else { return None };
        (0..sizes.len()).find(|&group| row < sizes[..=group].iter().sum())
    }

    /// The elements of A, B and the output, each rounded up so that the next is aligned.
    pub fn lens(&self) -> [usize; 3] {
        let [batch, m, n, k] = self.sizes;
        [batch * m * k, self.matrices() * k * n, batch * m * n].map(|len| len.next_multiple_of(256))
    }

    /// The bytes of one set of operands, as our kernel has them.
    pub fn bytes(&self) -> usize {
        let [a, b, out] = self.lens().map(|len| len * self.dtype.size());
        a + out + if let Kind::Quantized(bits) = self.kind { b * bits / 16 } else { b }
    }

    /// The `set`th operands in a pool.
    pub fn operands(
        &self,
        client: &ComputeClient,
        pool: &TensorHandle,
        set: usize,
    ) -> Result<Operands> {
        let ([batch, m, n, k], [a_len, b_len, _]) = (self.sizes, self.lens());
        let view = |[batch, rows, columns]: [usize; 3], is_transposed, offset| {
            let strides = if is_transposed {
                [rows * columns, 1, rows]
            } else {
                [rows * columns, columns, 1]
            };
            pool.as_strided(&[batch, rows, columns], &strides, set * (a_len + b_len) + offset)
        };
        let a = view([batch, m, k], self.transposed[0], 0)?;
        let b = view([self.matrices(), k, n], self.transposed[1], a_len)?;
        let output = if self.dtype == DType::E4M3 { DType::BF16 } else { self.dtype };
        let (out, bias) =
            (TensorHandle::empty(client, output, &[batch, m, n])?, pool.slice(0, ..n)?);
        let mut operands = Operands { a, b, out, bias, scales: None, weights: None, groups: None };
        match &self.kind {
            Kind::Dense => {}
            &Kind::Scaled(kind) => operands.scales = Some(self.scales(client, kind)?),
            &Kind::Quantized(bits) => {
                operands.weights =
                    Some(QuantizedWeights::quantize(client, &operands.b, bits, GROUP, self.dtype)?);
            }
            Kind::Grouped(sizes) => {
                let sizes = Vec::from_iter(sizes.iter().map(|&size| size as u32));
                operands.groups =
                    Some([client.upload(&sizes)?.into(), operands.a.reshape(&[m, k])?]);
            }
        }
        Ok(operands)
    }

    /// Those of A and of B, which lie as PyTorch needs them.
    fn scales(&self, client: &ComputeClient, kind: &str) -> Result<[TensorHandle; 2]> {
        let [batch, m, n, k] = self.sizes;
        let column_major = |rows: usize, columns: usize| {
            let values =
                Pattern::new(2, |x| 1.0 + x / 4.0).upload(client, batch * rows * columns)?;
            TensorHandle::from_buffer(values, &[batch, columns, rows])?.transpose(1, 2)
        };
        let [rows, blocks, columns] = match kind {
            "row" => [m, 1, n],
            "block" => [m, k.div_ceil(128), n.div_ceil(128)],
            _ => [1; 3],
        };
        Ok([column_major(rows, blocks)?, column_major(blocks, columns)?])
    }

    /// The call, and its output.
    pub fn call<'a>(&self, operands: &'a Operands) -> cubecl::Result<(Matmul<'a>, TensorHandle)> {
        let Operands { a, b, out, bias, .. } = operands;
        let (call, out) = match (&operands.scales, &operands.weights, &operands.groups) {
            (Some([left, right]), ..) => (Matmul::new(a, b).scales(left, right), out.clone()),
            (_, Some(weights), _) => (Matmul::quantized(a, weights), out.clone()),
            (.., Some([sizes, a])) => {
                (Matmul::new(a, b).groups(sizes), out.reshape(&out.shape()[1..])?)
            }
            _ => (Matmul::new(a, b), out.clone()),
        };
        let call = call.tf32(self.tf32).fast_sums(self.fast_sums);
        Ok((if self.is_fused { call.bias(bias) } else { call }, out))
    }

    pub fn run(
        &self,
        client: &ComputeClient,
        operands: &Operands,
        plan: Option<Plan>,
    ) -> cubecl::Result<()> {
        let (call, mut out) = self.call(operands)?;
        let call = plan.into_iter().fold(call, Matmul::plan);
        if self.is_fused {
            call.epilogue(Gelu).run_into(client, &mut out)
        } else {
            call.run_into(client, &mut out)
        }
    }
}
