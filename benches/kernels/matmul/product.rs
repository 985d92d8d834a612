//! One product: its text, its operands and its check.

use cubecl::matmul::{Matmul, Plan};
use cubecl::prelude::*;
use cubecl::std::FloatUnary;

use crate::harness::{Pattern, Result, ensure};

#[cube(operation(Gelu: FloatUnary), fused_math)]
pub fn gelu<F: Float>(x: Line<F>) -> Line<F> {
    x * ((x * core::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

pub struct Product {
    pub name: String,
    pub dtype: DType,
    pub tf32: bool,
    /// The batch, M, N and K.
    pub sizes: [usize; 4],
    /// Of A and of B.
    transposed: [bool; 2],
    pub is_fused: bool,
}

/// Random values of one type, which operands are views of.
pub struct Pool {
    pattern: Pattern<f32>,
    pub values: TensorHandle,
}

impl Pool {
    pub fn new(client: &ComputeClient, dtype: DType, len: usize) -> Result<Self> {
        let pattern = Pattern::new(1, |x| x);
        let values = cubecl::std::cast(client, &pattern.upload(client, len)?.into(), dtype)?;
        Ok(Self { pattern, values })
    }

    fn at(&self, tensor: &TensorHandle, place: [usize; 3]) -> f64 {
        let steps = place.iter().zip(tensor.strides()).map(|(index, stride)| index * stride);
        let value = self.pattern.at(tensor.offset() + steps.sum::<usize>());
        match self.values.dtype() {
            DType::BF16 => bf16::from_f32(value).to_f64(),
            DType::F16 => f16::from_f32(value).to_f64(),
            _ => value.into(),
        }
    }
}

pub struct Operands {
    pub a: TensorHandle,
    pub b: TensorHandle,
    pub out: TensorHandle,
    bias: TensorHandle,
}

/// Who computed a product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    Cubecl,
    /// It is spared the bias. By default it may also split K and round each part to the output type.
    Cublas,
}

/// The elements of a tensor of floats.
pub fn download(client: &ComputeClient, tensor: &TensorHandle) -> Result<Vec<f64>> {
    let values = cubecl::std::cast(client, tensor, DType::F32)?;
    Ok(client.download(values.as_slice::<f32>()?)?.into_iter().map(f64::from).collect())
}

impl Product {
    /// The product that a row starts with, and the words after it.
    pub fn parse(row: &str) -> Result<(Self, Vec<&str>)> {
        let words = Vec::from_iter(row.split_whitespace());
        let [label, shape, rest @ ..] = &words[..] else {
            return Err("it needs a type and a shape".into());
        };
        let dtype = match *label {
            "bf16" => DType::BF16,
            "f16" => DType::F16,
            "f32" | "tf32" => DType::F32,
            _ => return Err("the types are bf16, f16, f32 and tf32".into()),
        };
        let sizes = shape.split('x').map(|size| size.parse().ok().filter(|&size| size > 0));
        let sizes = sizes.collect::<Option<Vec<_>>>().and_then(|sizes| sizes.try_into().ok());
        let (options, plans): (Vec<_>, Vec<_>) = rest
            .iter()
            .partition(|word| ["tn", "nt", "tt", "bias", "gelu", "random"].contains(word));
        let has = |words: [&str; 2]| words.iter().any(|word| options.contains(word));
        let product = Self {
            name: [&["matmul", label, shape], &options[..]].concat().join(" "),
            dtype,
            tf32: *label == "tf32",
            sizes: sizes.ok_or("a shape is BATCHxMxNxK")?,
            transposed: [has(["tn", "tt"]), has(["nt", "tt"])],
            is_fused: has(["bias", "gelu"]),
        };
        Ok((product, plans))
    }

    pub fn flops(&self) -> usize {
        2 * self.sizes.iter().product::<usize>()
    }

    /// The elements of A, B and the output, each rounded up so that the next is aligned.
    pub fn lens(&self) -> [usize; 3] {
        let [batch, m, n, k] = self.sizes;
        [m * k, k * n, m * n].map(|len| (batch * len).next_multiple_of(256))
    }

    /// The `set`th operands in a pool.
    pub fn operands(&self, client: &ComputeClient, pool: &Pool, set: usize) -> Result<Operands> {
        let ([batch, m, n, k], [a_len, b_len, _]) = (self.sizes, self.lens());
        let view = |rows, columns, is_transposed, offset| {
            let strides = if is_transposed {
                [rows * columns, 1, rows]
            } else {
                [rows * columns, columns, 1]
            };
            pool.values.as_strided(
                &[batch, rows, columns],
                &strides,
                set * (a_len + b_len) + offset,
            )
        };
        Ok(Operands {
            a: view(m, k, self.transposed[0], 0)?,
            b: view(k, n, self.transposed[1], a_len)?,
            out: TensorHandle::empty(client, self.dtype, &[batch, m, n])?,
            bias: pool.values.slice(0, ..n)?,
        })
    }

    fn call<'a>(&self, operands: &'a Operands) -> Matmul<'a> {
        let call = Matmul::new(&operands.a, &operands.b).tf32(self.tf32);
        if self.is_fused { call.bias(&operands.bias) } else { call }
    }

    /// The plans that words stand for. `None` is the default.
    pub fn plans(
        &self,
        operands: &Operands,
        words: &[&str],
    ) -> Result<Vec<(String, Option<Plan>)>> {
        let offered = self.call(operands).plans(&operands.out)?;
        let named = |plan: Plan| (format!("{} / {plan}", self.name), Some(plan));
        let mut plans = Vec::new();
        for &word in if words.is_empty() { &["default"] } else { words } {
            match word.split_once(':') {
                None if word == "default" => plans.push((self.name.clone(), None)),
                None if word == "all" => plans.extend(offered.iter().copied().map(named)),
                None => match offered.iter().find(|plan| plan.kernel() == word) {
                    Some(&plan) => plans.push((format!("{} / {word}", self.name), Some(plan))),
                    None => eprintln!("{} / {word}: skipped: it is not offered", self.name),
                },
                Some((kernel, settings)) => {
                    let texts =
                        settings.split(',').fold(vec![format!("{kernel}:")], |texts, setting| {
                            let (key, values) = setting.split_once('=').unwrap_or((setting, ""));
                            let each = |text| {
                                values.split('|').map(move |value| format!("{text}{key}={value},"))
                            };
                            texts.into_iter().flat_map(each).collect()
                        });
                    for text in texts {
                        plans.push(named(text.parse()?));
                    }
                }
            }
        }
        Ok(plans)
    }

    pub fn run(
        &self,
        client: &ComputeClient,
        operands: &Operands,
        plan: Option<Plan>,
    ) -> cubecl::Result<()> {
        let (call, out) = (self.call(operands), &mut operands.out.clone());
        let call = plan.into_iter().fold(call, Matmul::plan);
        if self.is_fused {
            call.epilogue(Gelu).run_into(client, out)
        } else {
            call.run_into(client, out)
        }
    }

    /// Compares elements of the first, a middle and the last row with sums in `f64`.
    pub fn check(
        &self,
        client: &ComputeClient,
        pool: &Pool,
        operands: &Operands,
        author: Author,
    ) -> Result<()> {
        let [batch, m, n, k] = self.sizes;
        let rounding = if self.dtype == DType::F32 { 0.0 } else { 2f64.powi(-7) };
        let parts = if author == Author::Cublas { rounding } else { 0.0 };
        let noise = (k as f64).sqrt() * (parts + if self.tf32 { 5e-3 } else { 1e-4 });
        for (batch, row) in [(0, 0), (batch / 2, m * 5 / 11), (batch - 1, m - 1)] {
            let found =
                download(client, &operands.out.slice(0, batch..=batch)?.slice(1, row..=row)?)?;
            for column in [0, n * 3 / 7, n * 5 / 7, n - 1] {
                let term = |i| {
                    pool.at(&operands.a, [batch, row, i]) * pool.at(&operands.b, [batch, i, column])
                };
                let mut right: f64 = (0..k).map(term).sum();
                if self.is_fused {
                    if author == Author::Cubecl {
                        right += pool.at(&operands.bias, [column, 0, 0]);
                    }
                    right = gelu(Line::from([right]))[0];
                }
                let found = found[column];
                ensure(
                    (found - right).abs() <= noise + rounding * right.abs(),
                    format_args!(
                        "{author:?} gave {found} at [{batch}, {row}, {column}], not {right}"
                    ),
                )?;
            }
        }
        Ok(())
    }
}
