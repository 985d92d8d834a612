//! Tests of whole programs, each a module with a function `case`.

/// Makes a test of each module's `#[cube] fn case(a: u32, b: u32, xs: &[u32]) -> u32`.
macro_rules! programs {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            use cubecl::prelude::*;

            #[cube(launch)]
            fn kernel(a: &[u32], b: &[u32], xs: &[u32], out: &mut [u32]) {
                let i = ABSOLUTE_POS;
                if i < out.len() {
                    out[i] = $name::case(a[i], b[i], &xs[i * 8..(i + 1) * 8]);
                }
            }

            crate::harness::compare_on(crate::programs::inputs(), $name::case, |client, a, b, xs, out| {
                kernel::launch(client, Grid::linear(out.len()), a, b, xs, out)
            });
        }
    )*};
}

/// Makes a test that each such module is refused, with these words.
macro_rules! doubts {
    ($($name:ident $remedy:literal)*) => {$(
        #[test]
        fn $name() {
            use cubecl::prelude::*;

            #[cube(launch)]
            fn kernel(xs: &[u32], out: &mut [u32]) {
                out[0] = $name::case(xs[0], xs[1], xs);
            }

            common::on_devices(&["cpu"], |client| {
                let (xs, mut out) = (client.zeros(8)?, client.zeros(1)?);
                let error = kernel::launch(client, Grid::linear(1), &xs, &mut out).unwrap_err();
                let cubecl::Error::KernelRefused { message, file, .. } = error else { panic!("{error}") };
                assert!(message.contains($remedy) && file == file!(), "{file}: {message}");
                Ok(())
            });
        }
    )*};
}

/// Few enough for the host's arithmetic not to overflow.
pub fn inputs() -> crate::harness::Inputs {
    let (a, b) = (vec![1, 7, 0, 2, 4, 5, 3, 4_000_000_000], vec![2, 3, 0, 35, 4, 1, 3, 200]);
    let xs = [5, 3, 8, 3, 0, 13, 21, 7].repeat(a.len());
    (a, b, xs)
}
