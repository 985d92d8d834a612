//! The public calls, with their default plans.

use cubecl::Result;
use cubecl::matmul::{Epilogue, Matmul, Position, matmul};
use cubecl::prelude::*;
use cubecl::std::{FloatUnary, download, full};
use cubecl_std::testing::{Input, Tolerance, assert_close, download_f64};

use crate::case::clients;
use common::{each_device, on_devices};

fn ones(client: &ComputeClient, dtype: DType, shape: &[usize]) -> Result<TensorHandle> {
    full(client, dtype, shape, 1)
}

#[test]
fn a_transposed_view_needs_no_copy() {
    each_device(|client| {
        let a = TensorHandle::upload(client, &[1f32, 2., 3., 4., 5., 6.], &[2, 3])?;
        let b = TensorHandle::upload(client, &[1f32, 0., 1., 1.], &[2, 2])?;
        let out = matmul(client, &a.transpose(0, 1)?, &b)?;
        assert_eq!(out.shape(), [3, 2]);
        assert_eq!(download::<f32>(client, &out)?, [5., 4., 7., 5., 9., 6.]);
        Ok(())
    });
}

#[test]
fn ones_of_small_sizes_give_k() -> Result<()> {
    const SIZES: [usize; 5] = [1, 2, 3, 7, 33];
    for client in clients().iter().filter(|client| !client.info().id.starts_with("cpu-check:")) {
        let storage = ones(client, DType::F32, &[2 * 33 * 33])?;
        for (index, batch) in (0..125).flat_map(|index| [(index, &[][..]), (index, &[2])]) {
            let [m, k, n] = [index / 25, index / 5 % 5, index % 5].map(|digit| SIZES[digit]);
            let [a, b] = [[m, k], [k, n]].map(|sides| {
                let shape = [batch, &sides].concat();
                storage.slice(0, ..shape.iter().product::<usize>())?.reshape(&shape)
            });
            let out = matmul(client, &a?, &b?)?;
            assert_eq!(out.shape(), [batch, &[m, n]].concat());
            let sums = client.download(out.as_slice::<f32>()?)?;
            assert_eq!(sums, vec![k as f32; out.len()], "{m}, {k}, {n} on {}", client.info());
        }
    }
    Ok(())
}

#[test]
fn a_large_square_fits_16_kib_of_shared_memory() {
    on_devices(&["cpu:webgpu"], |client| {
        let a = ones(client, DType::F32, &[512, 512])?;
        assert!(download::<f32>(client, &matmul(client, &a, &a)?)?.iter().all(|&sum| sum == 512.0));
        Ok(())
    });
}

#[test]
fn a_scale_of_zero_ignores_what_it_scales() {
    each_device(|client| {
        let nan = |shape: &[usize]| full(client, DType::F32, shape, f32::NAN);
        for [m, k, n] in [[5, 3, 7], [2, 1024, 4]] {
            let (a, b) = (nan(&[m, k])?, full(client, DType::F32, &[k, n], f32::INFINITY)?);
            let mut out = full(client, DType::F32, &[m, n], 3)?;
            Matmul::new(&a, &b).alpha(0.0).beta(1.0).run_into(client, &mut out)?;
            assert_eq!(download::<f32>(client, &out)?, vec![3.0; m * n]);

            let (mut out, bias) = (nan(&[m, n])?, ones(client, DType::F32, &[n])?);
            Matmul::new(&a, &b).alpha(-0.0).beta(-0.0).bias(&bias).run_into(client, &mut out)?;
            assert_eq!(download::<f32>(client, &out)?, vec![1.0; m * n]);
        }
        Ok(())
    });
}

/// What fusing would keep of a square.
#[cube(operation(Residue: FloatUnary))]
fn residue<F: Float>(x: Line<F>) -> Line<F> {
    x * x - 16_785_408.0
}

#[test]
fn an_epilogue_does_not_inherit_fusing() {
    each_device(|client| {
        let a = full(client, DType::F32, &[1, 1], 4097)?;
        let out =
            Matmul::new(&a, &ones(client, DType::F32, &[1, 1])?).epilogue(Residue).run(client)?;
        assert_eq!(download::<f32>(client, &out)?, [0.0]);
        Ok(())
    });
}

#[test]
fn half_types_are_summed_in_f32() {
    each_device(|client| {
        for dtype in [DType::F16, DType::BF16] {
            let vector = ones(client, dtype, &[4096])?;
            let dot = matmul(client, &vector, &vector)?;
            assert_eq!((dot.dtype(), dot.shape()), (dtype, &[][..]));
            assert_eq!(download_f64(client, &dot)?, [4096.0]);
        }
        Ok(())
    });
}

#[test]
fn vectors_and_empty_axes_have_numpys_shapes() {
    on_devices(&["cpu-check"], |client| {
        let cases: [[&[usize]; 3]; 7] = [
            [&[3], &[2, 3, 4], &[2, 4]],
            [&[2, 4, 3], &[3], &[2, 4]],
            [&[0, 3], &[3, 4], &[0, 4]],
            [&[2, 3], &[3, 0], &[2, 0]],
            [&[0, 2, 3], &[1, 3, 4], &[0, 2, 4]],
            [&[5, 2, 0], &[0, 4], &[5, 2, 4]],
            [&[0], &[0], &[]],
        ];
        for [a, b, shape] in cases {
            let out = matmul(client, &ones(client, DType::I8, a)?, &ones(client, DType::I8, b)?)?;
            assert_eq!(out.shape(), shape);
            assert_eq!(download::<i32>(client, &out)?, vec![a[a.len() - 1] as i32; out.len()]);
        }
        Ok(())
    });
}

#[test]
fn operands_may_repeat_their_elements() -> Result<()> {
    for client in &clients() {
        let row = TensorHandle::upload(client, &[bf16::ONE; 72], &[72])?;
        let (a, b) = (row.broadcast(&[40, 72])?, row.reshape(&[72, 1])?.broadcast(&[72, 24])?);
        let mut plans = Matmul::new(&a, &b).plans(&ones(client, DType::BF16, &[40, 24])?)?;
        plans.dedup_by_key(|plan| plan.kernel());
        for plan in plans {
            let out = Matmul::new(&a, &b).plan(plan).run(client)?;
            assert_eq!(download_f64(client, &out)?, [72.0; 40 * 24], "{plan} on {}", client.info());
        }
    }
    Ok(())
}

#[test]
fn rows_may_lie_further_apart_than_32_bits_count() {
    on_devices(&["cpu"], |client| {
        // Only the pages that are touched take memory.
        let mut a = TensorHandle::empty_strided(client, DType::I8, &[2, 64], &[1 << 32, 1])?;
        cubecl::std::write(client, &mut a, &[[1i8; 64], [2; 64]].concat())?;
        let b = ones(client, DType::I8, &[64, 2])?;
        for plan in ["tiled:m=8,n=8", "skinny"] {
            let out = Matmul::new(&a, &b).plan(plan.parse()?).run(client)?;
            assert_eq!(download::<i32>(client, &out)?, [64, 64, 128, 128]);
        }
        Ok(())
    });
}

#[cube(operation(Square: FloatUnary))]
fn square<F: Float>(x: Line<F>) -> Line<F> {
    x * x
}

/// Multiplies each row by a factor of its own.
#[cube(launch)]
struct RowScales<'a> {
    factors: &'a [f32],
}

#[cube]
impl Epilogue for RowScales<'_> {
    fn apply<F: Float>(&self, value: F, at: Position) -> F {
        value * F::cast_from(self.factors[at.row])
    }
}

#[test]
fn epilogues_are_functions_or_structs_with_buffers() {
    each_device(|client| {
        let (a, b) = (ones(client, DType::I8, &[2, 3])?, ones(client, DType::I8, &[3, 1])?);
        let product = Matmul::new(&a, &b).dtype(DType::F32).alpha(0.5);
        let squares = product.clone().epilogue(Square).run(client)?;
        assert_eq!(download::<f32>(client, &squares)?, [2.25, 2.25]);
        let factors = client.upload(&[2f32, -4.0])?;
        let scaled = product.epilogue(RowScalesLaunch { factors: &factors }).run(client)?;
        assert_eq!(download::<f32>(client, &scaled)?, [3.0, -6.0]);
        Ok(())
    });
}

/// In a pipelined kernel, other units are then waiting for the one that panicked.
#[test]
fn a_panic_in_the_epilogue_ends_each_kernel_with_an_error() -> Result<()> {
    for client in &clients() {
        let (a, b) = (ones(client, DType::F16, &[16, 64])?, ones(client, DType::F16, &[64, 600])?);
        let (mut out, factors) =
            (ones(client, DType::F16, &[16, 600])?, client.upload(&[1f32; 5])?);
        let product = Matmul::new(&a, &b).epilogue(RowScalesLaunch { factors: &factors });
        let mut plans = product.plans(&out)?;
        plans.dedup_by_key(|plan| plan.kernel());
        for plan in plans {
            product.clone().plan(plan).run_into(client, &mut out)?;
            let error = client.sync().unwrap_err().to_string();
            assert!(error.contains("api.rs"), "{plan} on {}: {error}", client.info());
        }
    }
    Ok(())
}

#[test]
fn split_sums_repeat_bit_for_bit() {
    each_device(|client| {
        let a = Input::new(DType::F32, &[2, 3000]).upload(client)?.tensor;
        let b = Input::new(DType::F32, &[3000, 8]).seed(1).upload(client)?.tensor;
        let product =
            Matmul::new(&a, &b).plan("skinny:m=2,n=8,unit_n=4,unit_k=4,units=64,splits=5".parse()?);
        let first = download::<f32>(client, &product.run(client)?)?;
        for _ in 0..3 {
            assert_eq!(download::<f32>(client, &product.run(client)?)?, first);
        }
        Ok(())
    });
}

#[test]
fn autotune_applies_beta_once() {
    for client in clients().iter().take(2) {
        let client = &cubecl_runtime::interop::reopen(client).unwrap();
        client.set_disk_cache(cubecl::DiskCache::off());
        let (a, b) = (
            ones(client, DType::F32, &[40, 80]).unwrap(),
            ones(client, DType::F32, &[80, 48]).unwrap(),
        );
        let mut out = ones(client, DType::F32, &[40, 48]).unwrap();
        let product = Matmul::new(&a, &b).beta(2.0).autotune(true);
        assert!(product.plans(&out).unwrap().len() > 1);
        for right in [82.0, 244.0] {
            product.run_into(client, &mut out).unwrap();
            assert_close(
                &download_f64(client, &out).unwrap(),
                &[right; 40 * 48],
                Tolerance::of(DType::I32),
            );
        }
    }
}
