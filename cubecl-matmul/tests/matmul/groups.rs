//! Products whose rows fall into groups, each with a matrix of its own.

use cubecl::DType::{BF16, E4M3, F16, F32};
use cubecl::matmul::Matmul;
use cubecl::{Error, Result, TensorHandle};
use cubecl_std::testing::download_f64;

use crate::case::Order::{Columns, PaddedColumns, Rows};
use crate::case::{Case, Narrow, clients};

fn uneven(input: cubecl::DType, k: usize) -> Case {
    Case { groups: Some(&[0, 67, 1, 0, 21]), batches: [&[], &[5]], ..Case::new(input, [96, k, 40]) }
}

#[test]
fn uneven_and_empty_groups() {
    Case { orders: [Rows, Columns, Rows], ..uneven(BF16, 72) }.sweep();
    Case { orders: [Columns, Rows, Columns], beta: 1.0, ..uneven(F16, 40) }.sample();
    let bias = Some((F32, vec![5, 1, 40]));
    Case { orders: [Columns, Rows, PaddedColumns], bias, has_epilogue: true, ..uneven(F32, 9) }
        .sample();
}

#[test]
fn narrow_experts() {
    Case { narrow: Some(Narrow::Quantized { bits: 4, group: 64 }), ..uneven(BF16, 128) }.sample();
    let narrow = Some(Narrow::Scaled([vec![96, 2], vec![5, 2, 1]]));
    Case { narrow, orders: [Rows, Columns, Rows], ..uneven(E4M3, 144) }.sample();
}

#[test]
fn one_recording_serves_any_sizes() -> Result<()> {
    // More groups than a cube has units.
    const GROUPS: usize = 600;
    for client in &clients() {
        let a = TensorHandle::upload(client, &[1f32; 7], &[7, 1])?;
        let b = Vec::from_iter((1..=GROUPS).map(|group| group as f32));
        let b = TensorHandle::upload(client, &b, &[GROUPS, 1, 1])?;
        let (mut sizes, mut out) =
            (TensorHandle::zeros(client, cubecl::DType::I32, &[GROUPS])?, None);
        let recording = client.record(|client| {
            out = Some(Matmul::new(&a, &b).groups(&sizes).run(client)?);
            Ok(())
        })?;
        for (filled, right) in [
            (&[(0, 2), (255, 1), (256, 1), (599, 3)][..], [1, 1, 256, 257, 600, 600, 600]),
            (&[(300, 4)], [301, 301, 301, 301, 0, 0, 0]),
            (&[], [0; 7]),
        ] {
            let mut values = [0i32; GROUPS];
            filled.iter().for_each(|&(group, size)| values[group] = size);
            client.write(sizes.as_slice_mut::<i32>()?, &values)?;
            recording.replay()?;
            assert_eq!(
                download_f64(client, out.as_ref().unwrap())?,
                right.map(f64::from),
                "{client:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn sizes_that_do_not_fit_are_a_panic() -> Result<()> {
    for client in &clients() {
        let (a, b) = (
            TensorHandle::zeros(client, F16, &[8, 8])?,
            TensorHandle::zeros(client, F16, &[2, 8, 8])?,
        );
        for (sizes, cause) in [
            ([5, 4], "add up to 9"),
            ([9, -1], "group 1 has the size -1"),
            ([i32::MAX; 2], "has the size"),
        ] {
            let sizes = TensorHandle::upload(client, &sizes, &[2])?;
            let out = Matmul::new(&a, &b).groups(&sizes).run(client)?;
            let Err(error @ Error::KernelPanic(_)) = download_f64(client, &out) else {
                panic!("on {client:?}")
            };
            assert!(error.to_string().contains(cause), "{error}");
            _ = client.sync();
        }
    }
    Ok(())
}
