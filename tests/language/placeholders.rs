//! Under `#[define]`, rustc compiles a kernel for a placeholder type, which no result may reveal.

use core::any::TypeId;

use cubecl::prelude::*;

use crate::harness::{assert_refused, one, output};
use common::each_device;

trait Bytes {
    const BYTES: usize;
}

impl<T> Bytes for T {
    const BYTES: usize = size_of::<T>();
}

#[cube]
#[derive(Default)]
struct Tile<F>(F, u32);

#[cube]
impl<F: Float> Tile<F> {
    const SIDE: usize = 4;
    const AREA: usize = Self::SIDE * Self::SIDE;
    const UNIT: Self = Self(F::ONE, 0);
    const SIZE: usize = Self::AREA * size_of::<F>();
    const PADDED: usize = Self::SIZE + 1;
}

fn bytes<T>() -> usize {
    size_of::<T>()
}

fn by_size<F: Float>() -> F {
    if size_of::<F>() == 2 { F::ONE } else { F::ZERO }
}

fn is_half<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<f16>()
}

#[cube(launch)]
fn probing<F: Float>(out: &mut [u32], #[comptime] case: u32, #[define(F)] dtype: DType) {
    let x = F::ONE;
    out[0] = match case {
        0 => const { size_of::<F>() },                      // block
        1 => F::BYTES,                                      // unseen constant
        2 => Tile::<F>::SIZE,                               // seen constant
        3 => Tile::<F>::PADDED,                             // through another
        4 => comptime!(bytes::<F>()),                       // function
        5 => comptime!(is_half::<F>()) as usize,            // identity
        6 => comptime!(size_of_val(&F::ONE)),               // constant's value
        7 => comptime!(size_of_val(&x)),                    // variable
        _ => usize::cast_from(x.min(comptime!(by_size()))), // inference
    } as u32;
}

#[test]
fn host_code_that_could_see_the_placeholder_is_refused() {
    let markers = [
        "block",
        "unseen constant",
        "seen constant",
        "through another",
        "function",
        "identity",
        "constant's value",
        "variable",
        "inference",
    ];
    each_device(|client| {
        let mut out = client.zeros(1)?;
        for (case, marker) in (0..).zip(markers) {
            let outcome = probing::launch(client, one(), &mut out, case, DType::F32);
            assert_refused(
                outcome,
                include_str!("placeholders.rs"),
                marker,
                "compute it in the kernel",
            );
        }
        Ok(())
    });
}

#[cube(launch)]
fn blind<F: Float>(out: &mut [u32], #[define(F)] dtype: DType) {
    out[0] = comptime!(size_of::<F>() * Tile::<F>::AREA) as u32;
    out[1] = u32::cast_from(Tile::<F>::UNIT.0 + F::ONE + Tile::<F>::default().0);
    out[2] = Line::<F>::MAX_SIZE as u32;
}

#[test]
fn what_cannot_see_it_runs() {
    each_device(|client| {
        assert_eq!(
            output(client, 3, |out| blind::launch(client, one(), out, DType::F32))?,
            [64u32, 2, 16]
        );
        Ok(())
    });
}
