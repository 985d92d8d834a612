//! Integer tests that lavapipe's compiler would make on floats, where a small integer is subnormal.

use cubecl::Feature;
use cubecl::prelude::*;

use crate::harness::{has, output};
use common::each_device;

/// Each form discards the sign bit and no other. The loop keeps the branch from becoming a choice.
macro_rules! signless_zero_tests {
    ($($name:ident: $ty:ty, |$x:ident| $test:expr;)*) => {$(
        mod $name {
            use super::*;

            #[cube]
            fn choose(floor: $ty, $x: $ty, last: &mut $ty) -> $ty {
                if floor > $x {
                    $x
                } else if $test {
                    let mut k = floor;
                    while k <= 100 {
                        k = k * 3 + 1;
                    }
                    *last = k;
                    floor * floor
                } else {
                    0
                }
            }

            #[cube(launch)]
            fn kernel(input: &[[$ty; 2]], output: &mut [[$ty; 2]]) {
                let i = ABSOLUTE_POS;
                if i < input.len() && i < output.len() {
                    output[i][0] = choose(input[i][0], input[i][1], &mut output[i][1]);
                }
            }

            #[test]
            fn a_small_integer_is_not_zero_without_its_sign() {
                let input = [1, 113, 0x7f_ffff, 0x80_0000, <$ty>::MAX, 0].map(|x| [x.min(1), x]);
                let expected = input.map(|[floor, x]| {
                    let mut last = 0;
                    [choose(floor, x, &mut last), last]
                });
                each_device(|client| {
                    if size_of::<$ty>() < 8 || has(client, Feature::Int64, "a zero test") {
                        let input = client.upload(&input)?;
                        let actual = output(client, input.len(), |out| {
                            kernel::launch(client, Grid::linear(input.len()), &input, out)
                        })?;
                        assert_eq!(actual, expected);
                    }
                    Ok(())
                });
            }
        }
    )*};
}

signless_zero_tests! {
    doubled: u32, |x| x.wrapping_add(x) == 0;
    multiplied: u32, |x| x.wrapping_mul(6) == 0;
    multiplied_signed: i32, |x| (-2i32).wrapping_mul(x) == 0;
    shifted: u32, |x| (x << 1).leading_zeros() == 32;
    masked: u32, |x| (x & 0x7fff_ffff).min(1) == 0;
    remainder: u32, |x| x % (1 << 31) < 1;
    sign_set: i32, |x| x | i32::MIN == i32::MIN;
    doubled_wide: u64, |x| x.wrapping_add(x) == 0;
    masked_wide: i64, |x| x & i64::MAX == 0;
}
