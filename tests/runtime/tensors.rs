use cubecl::{ComputeClient, DType, Result, TensorHandle};
use cubecl_std::testing::Rng;

use crate::{assert_error, everywhere};

fn cpu() -> ComputeClient {
    cubecl::client("cpu").unwrap()
}

/// Where each element is in the storage, with the last axis counting fastest.
fn places(tensor: &TensorHandle) -> Vec<usize> {
    let along = |places: Vec<usize>, (&size, &stride): (&usize, &usize)| {
        places.iter().flat_map(|place| (0..size).map(move |index| place + index * stride)).collect()
    };
    tensor.shape().iter().zip(tensor.strides()).fold(vec![tensor.offset()], along)
}

#[test]
fn views_pick_the_right_elements() -> Result<()> {
    let tensor = TensorHandle::empty(&cpu(), DType::F32, &[2, 3])?;
    assert_eq!(places(&tensor.transpose(0, 1)?), [0, 3, 1, 4, 2, 5]);
    assert_eq!(places(&tensor.slice(1, 1..)?), [1, 2, 4, 5]);
    assert_eq!(places(&tensor.slice(0, 1..)?.broadcast(&[2, 1, 3])?), [3, 4, 5, 3, 4, 5]);
    assert_eq!(places(&tensor.reshape(&[1, 3, 2])?.permute(&[2, 0, 1])?), [0, 2, 4, 1, 3, 5]);
    assert_eq!(places(&tensor.slice(0, 1..)?.slice(1, 2..)?.reshape(&[])?), [5]);
    assert_eq!(tensor.slice(0, 2..)?.reshape(&[0, 7])?.extent(), 0);
    assert!(!tensor.clone().is_unique());
    assert!(tensor.is_unique());
    Ok(())
}

#[test]
fn random_views_agree_with_their_elements() -> Result<()> {
    let (client, mut random) = (cpu(), Rng::new(3));
    let (mut viewed, mut refused) = (0, 0);
    for _ in 0..2000 {
        let shape = Vec::from_iter((0..1 + random.below(4)).map(|_| 1 + random.below(4)));
        let mut tensor = TensorHandle::empty(&client, DType::U8, &shape)?;
        for _ in 0..random.below(3) {
            let axis = random.below(tensor.rank());
            tensor = match random.below(3) {
                0 => tensor.transpose(axis, 0)?,
                1 => tensor.slice(axis, random.below(tensor.shape()[axis])..)?,
                _ => tensor.broadcast(&[&[2], tensor.shape()].concat())?,
            };
        }
        let all = places(&tensor);
        let distinct = std::collections::BTreeSet::from_iter(all.iter().copied());
        assert_eq!(tensor.extent(), distinct.last().unwrap() + 1 - all[0]);
        assert_eq!(tensor.overlaps_itself(), distinct.len() < all.len(), "{tensor:?}");
        assert_eq!(tensor.is_contiguous(), all.iter().copied().eq(all[0]..all[0] + all.len()));

        let mut new_shape = vec![tensor.len()];
        for factor in [0; 3].map(|_| 1 + random.below(4)) {
            if new_shape[0] % factor == 0 {
                new_shape[0] /= factor;
                new_shape.push(factor);
            }
        }
        // If any strides do, those between the first element and its neighbours do.
        let stride = |axis: usize| match new_shape[axis] {
            1 => Some(0),
            _ => all[new_shape[axis + 1..].iter().product::<usize>()].checked_sub(all[0]),
        };
        let strides: Option<Vec<_>> = (0..new_shape.len()).map(stride).collect();
        let is_possible = strides
            .and_then(|strides| tensor.as_strided(&new_shape, &strides, all[0]).ok())
            .is_some_and(|view| places(&view) == all);
        let outcome = tensor.reshape(&new_shape).ok().map(|view| places(&view));
        assert_eq!(outcome, is_possible.then_some(all), "{tensor:?} as {new_shape:?}");
        *(if is_possible { &mut viewed } else { &mut refused }) += 1;
    }
    assert!(viewed > 300 && refused > 300, "{viewed} and {refused}");
    Ok(())
}

#[test]
fn bad_layouts_are_refused() -> Result<()> {
    let client = cpu();
    let tensor = TensorHandle::empty(&client, DType::F32, &[2, 3])?;
    assert_error(tensor.slice(2, ..), &["no axis 2"]);
    assert_error(tensor.slice(1, 2..4), &["2..4", "axis 1"]);
    assert_error(tensor.transpose(5, 0), &["no axis 5"]);
    assert_error(tensor.permute(&[0, 0]), &["[0, 0]", "once"]);
    assert_error(tensor.reshape(&[4]), &["[2, 3]", "[4]"]);
    assert_error(tensor.transpose(0, 1)?.reshape(&[6]), &["need a copy"]);
    assert_error(tensor.broadcast(&[3, 3]), &["[2, 3]", "[3, 3]"]);
    assert_error(tensor.broadcast(&[usize::MAX, 2, 3]), &["more elements"]);
    assert_error(tensor.as_strided(&[2, 3], &[3, 1], 1), &["offset 1", "has 6"]);
    assert_error(tensor.as_strided(&[2], &[1], usize::MAX), &["has 6"]);
    assert_error(tensor.as_strided(&[3], &[usize::MAX], 0), &["overflow"]);
    assert_error(tensor.as_strided(&[3], &[], 0), &["each axis"]);
    assert_error(tensor.reinterpret(DType::F64), &["another size"]);
    assert_error(tensor.as_slice::<u32>(), &["holds f32, not u32"]);
    assert_error(tensor.slice(1, 1..)?.into_buffer::<f32>(), &["not contiguous"]);
    assert_error(TensorHandle::upload(&client, &[1u8; 5], &[2, 3]), &["5 and 6"]);
    assert_error(TensorHandle::empty(&client, DType::U8, &[0, usize::MAX, 2]), &["more elements"]);
    Ok(())
}

#[test]
fn lines_must_not_straddle_gaps() -> Result<()> {
    let tensor = TensorHandle::empty(&cpu(), DType::F32, &[3, 6])?;
    let widths =
        |tensor: &TensorHandle| Vec::from_iter((0..20).filter(|&width| tensor.fits_lines(width)));
    assert_eq!(widths(&tensor), [1, 2, 3, 6, 9]);
    assert_eq!(widths(&tensor.slice(1, ..4)?), [1, 2]);
    assert_eq!(widths(&tensor.slice(1, 1..5)?), [1]);
    assert_eq!(widths(&tensor.slice(0, 1..2)?.broadcast(&[5, 6])?), [1, 2, 3, 6]);
    // The gaps here make up for the repeats.
    assert_eq!(widths(&tensor.as_strided(&[2, 3, 2], &[0, 5, 1], 0)?), [1]);
    Ok(())
}

#[test]
fn a_tensor_reads_back_by_every_path() {
    everywhere(|client| {
        let values = Vec::from_iter(0..1224u32);
        let tensor = TensorHandle::upload(client, &values, &[3, 408])?;
        assert_eq!(client.download(tensor.as_slice::<u32>()?)?, values);
        assert_eq!(
            client.download(tensor.transpose(0, 1)?.flat_extent().as_slice::<u32>()?)?,
            values
        );
        let last_row = tensor.slice(0, 2..)?.into_buffer::<u32>()?;
        assert_eq!(client.download(&last_row)?, values[816..]);
        let zeros = TensorHandle::zeros(client, DType::I16, &[3, 1])?;
        assert_eq!(client.download(zeros.as_slice::<i16>()?)?, [0; 3]);
        Ok(())
    });
}
