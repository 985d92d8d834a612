//! `#[cube]` functions, called as the Rust functions that they are.

use cubecl::prelude::*;

#[cube]
fn softplus<F: Float>(x: Line<F>) -> Line<F> {
    x.max(Line::new(F::ZERO)) + (-x.abs()).exp().ln_1p()
}

#[cube]
fn diagonal<N: Numeric>(matrix: &Tensor<N>) -> N {
    let mut squares = Array::<N>::new(2);
    for i in 0..matrix.shape(0) {
        squares[i] = matrix[i * (matrix.stride(0) + matrix.stride(1))];
    }
    squares.iter().map(|&x| x * x).sum()
}

#[test]
fn generic_math_lines_and_containers_run_on_the_host() {
    let y = softplus(Line::from([0.0f64, -1.0]));
    assert_eq!([y[0], y[1]], [2f64.ln(), (-1f64).exp().ln_1p()]);
    assert_eq!(softplus(Line::splat(bf16::from_f32(100.0), 3)), Line::new(bf16::from_f32(100.0)));
    assert_eq!(diagonal(&Tensor::from_parts(vec![1, 2, 3, 4], &[2, 2], &[2, 1])), 17);
    assert_eq!(<f64 as Float>::new(0.1), 0.1);
}

#[cube]
fn uses_an_intrinsic(which: u32) -> u32 {
    match which {
        0 => sync_cube(),
        1 => return UNIT_POS_X,
        2 => return plane_sum(which),
        _ => terminate!(),
    }
    0
}

#[test]
fn an_intrinsic_panics_with_its_name() {
    for (which, name) in (0..).zip(["`sync_cube`", "`UNIT_POS_X`", "`plane_sum`", "`terminate!`"]) {
        let payload = std::panic::catch_unwind(|| uses_an_intrinsic(which)).unwrap_err();
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        assert!(message.unwrap().starts_with(name), "{message:?}");
    }
}
