//! A reduction of your own, which runs in the kernels of the built-in ones: the distance from each
//! row's least element to its greatest.

use cubecl::prelude::*;
use cubecl::reduce::{Reduction, reduce};

#[cube]
#[derive(Clone, Copy, Default)]
struct Bounds {
    low: f32,
    high: f32,
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct PeakToPeak;

#[cube]
impl Reduction for PeakToPeak {
    type Value = f32;
    type State = Bounds;
    type Output = f32;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> Bounds {
        Bounds { low: f32::INFINITY, high: f32::NEG_INFINITY }
    }

    fn add(&self, bounds: Bounds, value: f32, _index: usize) -> Bounds {
        self.merge(bounds, Bounds { low: value, high: value })
    }

    fn merge(&self, a: Bounds, b: Bounds) -> Bounds {
        Bounds { low: a.low.min(b.low), high: a.high.max(b.high) }
    }

    fn finish(&self, bounds: Bounds, _len: usize) -> f32 {
        bounds.high - bounds.low
    }
}

fn main() -> cubecl::Result<()> {
    let client = cubecl::default_client()?;
    let values = [3.0f32, -1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0];
    let input = TensorHandle::upload(&client, &values, &[2, 4])?;
    let spreads = reduce(&client, &input, PeakToPeak, &[1])?;
    let spreads = client.download(spreads.as_slice::<f32>()?)?;
    assert_eq!(spreads, [5.0, 7.0]);
    println!("{spreads:?}");
    Ok(())
}
