//! `Wrapping` and `Saturating`.

use core::num::{Saturating, Wrapping};

use cubecl::prelude::*;

use super::Log;
use super::integers::spread;
use crate::harness::one;
use common::each_device;

macro_rules! operators {
    ($($name:ident $wrapper:ident $ty:ident |$x:ident, $y:ident, $log:ident| $own:block)*) => {$(
        #[cube]
        fn $name(a: u32, b: u32, _: &[u32]) -> u32 {
            let ($x, $y) = ($wrapper(spread::<$ty>(a)), $wrapper(spread::<$ty>(b)));
            let mut $log = Log(0);
            for $wrapper(result) in [$x + $y, &$x - $y, $x * &$y, &$x & &$y, $x | $y, $x ^ $y, !$x, !&$y] {
                $log.int(result);
            }
            let mut z = $x;
            z += $y;
            z *= &$y;
            z ^= $x.0;
            z -= &$y.0;
            $log.int(z.0);
            z |= 5;
            z &= $x;
            if $y.0 != 0 {
                $log.int(($x / $y).0);
                $log.int(($x % ($y & $wrapper(0x7f) | $wrapper(1))).0);
                z /= $y;
                z %= 100;
            }
            $log.int(z.clone().reverse_bits().0);
            $log.flag($x == $y);
            $log.flag($x < $y);
            $log.flag($x.cmp(&$y).is_ge());
            $log.int($x.max($wrapper::default()).0);
            $own;
            $log.0
        }
    )*};
}

operators! {
    wrapping_i8 Wrapping i8 |x, y, log| {
        let (mut z, count) = (-x, y.0 as usize % 256);
        log.int((x << count ^ &x >> &count ^ -&y).0);
        z <<= count;
        z >>= 3;
        log.int(z.0);
        log.int((x % (y | Wrapping(1))).0);
        log.int([x, y, z].iter().sum::<Wrapping<i8>>().0);
        log.int([x, y, z].into_iter().product::<Wrapping<i8>>().0);
    }
    saturating_i32 Saturating i32 |x, y, log| {
        for result in [-x, -&y, x.abs(), x.signum(), x.pow(y.0 as u32 % 4), Saturating::<i32>::MIN] {
            log.int(result.0);
        }
        log.flag(x.is_negative() != y.is_positive());
    }
    saturating_u16 Saturating u16 |x, y, log| {
        log.add(x.count_ones() + 32 * y.count_zeros());
        log.add(x.leading_zeros() + 32 * y.trailing_zeros());
        log.flag(x.is_power_of_two());
        log.int((x.rotate_left(3) ^ y.rotate_right(5) ^ x.swap_bytes() ^ Saturating::<u16>::MAX).0);
        log.int((x.to_be() ^ y.to_le()).0);
        log.int((Saturating::<u16>::from_be(x) ^ Saturating::<u16>::from_le(y)).0);
        log.int([x, y].iter().sum::<Saturating<u16>>().0);
        log.int([x, y].into_iter().product::<Saturating<u16>>().0);
    }
}

cases![wrapping_i8, saturating_i32, saturating_u16];

#[cube(launch)]
fn scale(
    values: &mut [Wrapping<u32>],
    factor: Wrapping<u32>,
    offsets: &[Saturating<u8>],
    gain: Saturating<u8>,
) {
    for (value, offset) in values.iter_mut().zip(offsets) {
        *value = *value * factor + Wrapping((offset * gain).0 as u32);
    }
}

#[test]
fn they_are_elements_of_buffers_and_arguments() {
    let (values, offsets) = ([0, 7, u32::MAX].map(Wrapping), [1, 100, 200].map(Saturating));
    let (mut expected, factor, gain) = (values, Wrapping(0x8000_0003), Saturating(2));
    scale(&mut expected, factor, &offsets, gain);
    each_device(|client| {
        let mut buffer = client.upload(&values)?;
        scale::launch(client, one(), &mut buffer, factor, &client.upload(&offsets)?, gain)?;
        assert_eq!(client.download(&buffer)?, expected);
        Ok(())
    });
}
