//! What `Float::new` takes.

use cubecl::prelude::*;

use crate::harness::{has, one, output};
use common::each_device;

#[cube]
fn tenths<F: Float>(single: f32) -> [F; 4] {
    [F::new(0.1), F::new(0.1_f32), F::new(single), F::new(1.0 / 10.0)]
}

#[cube(launch)]
fn write_tenths<F: Float>(single: f32, output: &mut [F]) {
    output.copy_from_slice(&tenths::<F>(single));
}

#[test]
fn new_takes_either_float_and_a_bare_literal_is_an_f64() {
    let expected = [0.1, f64::from(0.1_f32), f64::from(0.1_f32), 0.1];
    assert_eq!(tenths::<f64>(0.1), expected);
    each_device(|client| {
        let singles =
            output(client, 4, |out| write_tenths::launch::<f32>(client, one(), 0.1, out))?;
        assert_eq!(singles, [0.1; 4]);
        if has(client, cubecl::Feature::Float64, "`f64::new`") {
            let doubles =
                output(client, 4, |out| write_tenths::launch::<f64>(client, one(), 0.1, out))?;
            assert_eq!(doubles, expected);
        }
        Ok(())
    });
}
