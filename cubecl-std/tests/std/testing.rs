//! The test helpers must themselves notice what is wrong.

use std::panic::catch_unwind;

use cubecl::DType;
use cubecl::std::testing::{Input, Tolerance, assert_close};

use common::each_device;

#[test]
fn closeness_shows_the_worst_element() {
    let message = |actual: &[f64], expected: &[f64]| {
        let panic = catch_unwind(|| assert_close(actual, expected, Tolerance::new(0.1, 0.1)));
        panic.err().map(|payload| *payload.downcast::<String>().unwrap())
    };
    assert_eq!(message(&[10.9, f64::NAN, f64::INFINITY], &[10.0, f64::NAN, f64::INFINITY]), None);
    let worst = message(&[1.0, 1.5, 7.0], &[1.0; 3]).unwrap();
    assert!(worst.starts_with("2 of 3") && worst.contains("index 2: 7.0, where 1.0"), "{worst}");
    for (actual, expected) in [(f64::NAN, 1.0), (1.0, f64::NAN), (1.0, f64::INFINITY)] {
        assert!(message(&[actual], &[expected]).is_some(), "{actual} passed for {expected}");
    }
}

#[test]
fn a_write_between_the_elements_is_noticed() {
    each_device(|client| {
        let sample = Input::new(DType::F32, &[2, 2]).strides(&[3, 1]).upload(client)?;
        assert_eq!(sample.download(client)?, sample.values);
        client.write(sample.tensor.as_strided(&[], &[], 2)?.as_slice_mut()?, &[5.0f32])?;
        assert!(sample.download(client).unwrap_err().to_string().contains("5 was written at 2"));
        Ok(())
    });
}
