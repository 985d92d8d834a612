//! Compares some elements of a product with sums in `f64`.

use cubecl::prelude::*;

use super::product::{Kind, Operands, Product, gelu};
use crate::harness::{Result, download, ensure};

/// Who computed a product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    Cubecl,
    /// It is spared the bias. By default it may also split K and round each part to the output type.
    Cublas,
}

/// One element's column, its sum, and its bias.
type Element = (usize, f64, f64);

/// Four elements each of the first, a middle and the last row, by their matrix and row.
pub struct Expected(Vec<([usize; 2], Vec<Element>)>);

impl Expected {
    pub fn new(client: &ComputeClient, product: &Product, operands: &Operands) -> Result<Self> {
        let [batch, m, n, k] = product.sizes;
        let dequantized = operands.weights.as_ref().map(|it| it.dequantize(client)).transpose()?;
        let (b, bias) =
            (dequantized.as_ref().unwrap_or(&operands.b), download(client, &operands.bias)?);
        // The terms of a row of A or a column of B, times their scales.
        let terms = |side: usize, values: &TensorHandle, [matrix, index]: [usize; 2]| {
            let line = |it: &TensorHandle, index: usize| {
                download(client, &it.slice(0, matrix..=matrix)?.slice(1 + side, index..=index)?)
            };
            let values = line(values, index)?;
            let Some(scales) = operands.scales.as_ref().map(|it| &it[side]) else {
                return Ok(values);
            };
            let block = |len: usize, all: usize, index: usize| {
                if len == all { index } else { (index / 128).min(len - 1) }
            };
            let scales = line(scales, block(scales.shape()[1 + side], [m, n][side], index))?;
            Result::Ok(Vec::from_iter(
                (0..k).map(|term| values[term] * scales[block(scales.len(), k, term)]),
            ))
        };
        let mut rows = Vec::new();
        for (matrix, row) in [(0, 0), (batch / 2, m * 5 / 11), (batch - 1, m - 1)] {
            let (left, mut elements) = (terms(0, &operands.a, [matrix, row])?, Vec::new());
            for column in [0, n * 3 / 7, n * 5 / 7, n - 1] {
                let right = terms(1, b, [product.group_of(row).unwrap_or(matrix), column])?;
                elements.push((
                    column,
                    left.iter().zip(right).map(|(a, b)| a * b).sum(),
                    bias[column],
                ));
            }
            rows.push(([matrix, row], elements));
        }
        Ok(Self(rows))
    }

    pub fn check(
        &self,
        client: &ComputeClient,
        product: &Product,
        out: &TensorHandle,
        author: Author,
    ) -> Result<()> {
        let rounding = if product.dtype == DType::F32 { 0.0 } else { 2f64.powi(-7) };
        let parts = if author == Author::Cublas { rounding } else { 0.0 };
        let shortcuts = match product.kind {
            _ if product.tf32 || product.fast_sums => 5e-3,
            Kind::Scaled(_) => 5e-4,
            _ => 1e-4,
        };
        let noise = (product.sizes[3] as f64).sqrt() * (parts + shortcuts);
        for &([matrix, row], ref elements) in &self.0 {
            let found = download(client, &out.slice(0, matrix..=matrix)?.slice(1, row..=row)?)?;
            for &(column, sum, bias) in elements {
                let bias = if author == Author::Cubecl { bias } else { 0.0 };
                let right = if product.is_fused { gelu(Line::from([sum + bias]))[0] } else { sum };
                let found = found[column];
                ensure(
                    (found - right).abs() <= noise + rounding * right.abs(),
                    format_args!(
                        "{author:?} gave {found} at [{matrix}, {row}, {column}], not {right}"
                    ),
                )?;
            }
        }
        Ok(())
    }
}
