//! `Complex`.

use cubecl::prelude::*;
use num_complex::{Complex, Complex32, c32};

macro_rules! floats {
    ($($name:ident $lane:ident;)*) => {$(
        agree! {
            $name, |x: $lane| {
                let (a, b, s) = (Complex::new(x[0], x[1]), Complex { re: x[2], im: x[3] }, x[4]);
                let mut changed = a;
                changed *= b;
                changed += s;
                changed /= &b;
                changed.im -= s;
            }
            Bits [
                a + b, a - b, a * b, &a / &b, -a, a + s, a - s, a * s, a / s, s + a, s - a, s * a, s / a,
                changed, a == b, a.conj(), a.inv(), a.norm_sqr(), a.l1_norm(), a.scale(s), a.unscale(s),
                a.powu(0), a.powu(1), a.powu(6), a.powi(-3), a.powi((s.abs() < 1.0) as i32 * 7 - 2),
                Complex::<$lane>::i() * a, Complex::<$lane>::from(s), Complex::<$lane>::I, a.is_nan(),
                a.is_infinite(), a.is_finite(), a.is_normal(), [a, b].iter().sum::<Complex<$lane>>(),
                [a, b].into_iter().product::<Complex<$lane>>(),
            ]
            Library [
                a % b, a % s, s % a, a.to_polar(), Complex::from_polar(s, a.re), Complex::cis(s), a.finv(),
                a.fdiv(b), a.exp(), a.exp2(), a.expf(2.5), a.ln(), a.log(3.0), a.log2(), a.log10(),
                a.sqrt(), a.cbrt(), a.powf(s), a.powc(b), a.sin(), a.cos(), a.tan(), a.sinh(), a.cosh(),
                a.tanh(), a.asin(), a.acos(), a.atan(), a.asinh(), a.acosh(), a.atanh(),
            ]
        }
    )*};
}

floats! {
    singles f32;
    doubles f64;
}

agree! {
    integers, |x: i32| {
        let (a, b) = (Complex::new(x[0], x[1]), Complex::new(x[2], x[3]));
        let Complex32 { re, im } = c32(x[4] as i16, 3);
    }
    Bits [a * b, a / b, a % b, x[4] - a, x[4] / a, a.conj(), a.powu(3), a.l1_norm(), [re, im]]
}
