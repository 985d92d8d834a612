//! The `Complex` of the crate `num-complex`, with its order of operations and its special cases.

use core::f64::consts::{LN_2, LN_10};
use core::ops::Neg;

use ::num_complex::Complex;

use super::From;
use super::number::power;
use super::record::{fieldwise, peeled, record, totals};
use crate::lower::probe::Args;
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Value};
use crate::{Float, Numeric, cube, select};

pub mod in_scope {
    pub use super::{ComplexFloatMethods as _, ComplexMethods as _, ComplexSignedMethods as _};
}

/// The companions of the crate's free functions.
pub mod functions {
    use ::num_complex::{Complex, Complex32, Complex64};

    use crate::{cube, mirror};

    #[cube(mirror)]
    pub fn c32<T: mirror::Into<f32>>(re: T, im: T) -> Complex32 {
        Complex { re: re.into(), im: im.into() }
    }

    #[cube(mirror)]
    pub fn c64<T: mirror::Into<f64>>(re: T, im: T) -> Complex64 {
        Complex { re: re.into(), im: im.into() }
    }
}

record! {
    [T: Numeric] num_complex::Complex<T>, AsStruct, operator::<T>,
    |this| { re: T = &this.re, im: T = &this.im } => Complex { re, im }
}

totals!([T: Numeric] Complex<T>, Complex::new(T::ZERO, T::ZERO), Complex::new(T::ONE, T::ZERO));

#[cube(mirror)]
impl<T: Numeric> From<T> for Complex<T>
where
    Self: core::convert::From<T>,
{
    fn from(re: T) -> Self {
        real(re)
    }
}

fn operator<T: Numeric>(cx: &mut Lowerer, op: Operator, args: &[Value]) -> Flow {
    use Operator::{Add, Div, Mul, Rem, Sub};

    let mut args = peeled(cx, args)?;
    let is_complex = |index: usize| args.get(index).is_some_and(|arg| arg.kind().is_some());
    match (is_complex(0), op, is_complex(1)) {
        (true, Mul, true) => multiply::cube_lowering::<T>(cx, Args::new(args)),
        (true, Div, true) => divide::cube_lowering::<T>(cx, Args::new(args)),
        (true, Rem, true) => remainder::cube_lowering::<T>(cx, Args::new(args)),
        (false, Div, true) => divide_real::cube_lowering::<T>(cx, Args::new(args)),
        (false, Sub | Rem, true) => {
            args[0] = real::cube_lowering::<T>(cx, Args::new(vec![args[0].clone()]))?;
            operator::<T>(cx, op, &args)
        }
        // The imaginary part stays as it is, as adding zero to it would lose the sign of a zero.
        (true, Add | Sub, false) | (false, Add, true) => {
            let at = usize::from(is_complex(1));
            let (Some(kind), [re, im]) = (args[at].kind().cloned(), &args[at].parts().to_vec()[..])
            else {
                return cx.refuse("this value has other fields than its type");
            };
            args[at] = re.clone();
            Ok(Value::node(kind, vec![cx.operator(op, false, &args)?, im.clone()]))
        }
        _ => fieldwise(cx, op, &args),
    }
}

#[cube(mirror)]
fn real<T: Numeric>(re: T) -> Complex<T> {
    Complex { re, im: T::ZERO }
}

#[cube(mirror)]
fn multiply<T: Numeric>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

#[cube(mirror)]
fn divide<T: Numeric>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex { re: a.re * b.re + a.im * b.im, im: a.im * b.re - a.re * b.im }.unscale(b.norm_sqr())
}

#[cube(mirror)]
fn divide_real<T: Numeric>(a: T, b: Complex<T>) -> Complex<T> {
    let Complex { re, im } = b.scale(a).unscale(b.norm_sqr());
    Complex { re, im: T::ZERO - im }
}

/// What is left after a quotient whose parts are rounded toward zero.
#[cube(mirror)]
fn remainder<T: Numeric>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let Complex { re, im } = divide(a, b);
    subtract(a, multiply(b, Complex { re: re - re % T::ONE, im: im - im % T::ONE }))
}

// Generic code has no operators on `Complex<T>`, as the host's need the bounds of `num-traits`.
#[cube(mirror)]
fn plus<T: Numeric>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    intrinsic!(|cx, args| fieldwise(cx, Operator::Add, args))
}

#[cube(mirror)]
fn subtract<T: Numeric>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    intrinsic!(|cx, args| fieldwise(cx, Operator::Sub, args))
}

#[cube(extension = ComplexMethods<T>: Sized)]
impl<T: Numeric> Complex<T> {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }

    fn i() -> Complex<T> {
        Complex { re: T::ZERO, im: T::ONE }
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }

    fn scale(&self, factor: T) -> Complex<T> {
        Complex { re: self.re * factor, im: self.im * factor }
    }

    fn unscale(&self, divisor: T) -> Complex<T> {
        Complex { re: self.re / divisor, im: self.im / divisor }
    }

    fn powu(&self, exponent: u32) -> Complex<T> {
        // The first factor is taken as it is: a product with 1 + 0i changes zeros and infinities.
        let times = |(a, is_one): (Complex<T>, bool), (b, _): (Complex<T>, bool)| {
            (select(is_one, b, multiply(a, b)), false)
        };
        power((real(T::ONE), true), (*self, false), exponent, times).0
    }
}

#[cube(extension = ComplexSignedMethods<T>: Sized)]
impl<T: Numeric + Neg<Output = T>> Complex<T> {
    fn conj(&self) -> Complex<T> {
        Complex { re: self.re, im: -self.im }
    }

    fn inv(&self) -> Complex<T> {
        self.conj().unscale(self.norm_sqr())
    }

    fn powi(&self, exponent: i32) -> Complex<T> {
        let base = if exponent < 0 { self.inv() } else { *self };
        base.powu(exponent.unsigned_abs())
    }
}

/// `-i`, whose real part is a negative zero.
#[cube(mirror)]
fn minus_i<T: Float>() -> Complex<T> {
    Complex { re: -T::ZERO, im: -T::ONE }
}

/// `sqrt(1 - z²)`
#[cube(mirror)]
fn cathetus<T: Float>(z: Complex<T>) -> Complex<T> {
    subtract(real(T::ONE), multiply(z, z)).sqrt()
}

/// `ln(1 + z) - ln(1 - z)`
#[cube(mirror)]
fn log_ratio<T: Float>(z: Complex<T>) -> Complex<T> {
    subtract(plus(real(T::ONE), z).ln(), subtract(real(T::ONE), z).ln())
}

#[cube(extension = ComplexFloatMethods<T>: Sized)]
impl<T: Float> Complex<T> {
    fn cis(phase: T) -> Complex<T> {
        Complex { re: phase.cos(), im: phase.sin() }
    }

    fn from_polar(radius: T, phase: T) -> Complex<T> {
        Self::cis(phase).scale(radius)
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn finv(self) -> Complex<T> {
        let norm = self.norm();
        self.conj().unscale(norm).unscale(norm)
    }

    fn fdiv(self, divisor: Complex<T>) -> Complex<T> {
        multiply(self, divisor.finv())
    }

    fn exp(self) -> Complex<T> {
        let Complex { re, im } = self;
        if (re == T::NEG_INFINITY) & !im.is_finite() {
            real(T::ZERO)
        } else if (re == T::INFINITY) & !im.is_finite() {
            Complex { re, im: T::NAN }
        } else if ((re == T::INFINITY) | re.is_nan()) & (im == T::ZERO) {
            self
        } else {
            Self::from_polar(re.exp(), im)
        }
    }

    fn exp2(self) -> Complex<T> {
        Self::from_polar(self.re.exp2(), self.im * T::new(LN_2))
    }

    fn expf(self, base: T) -> Complex<T> {
        Self::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn ln(self) -> Complex<T> {
        Complex { re: self.norm().ln(), im: self.arg() }
    }

    fn log(self, base: T) -> Complex<T> {
        self.ln().unscale(base.ln())
    }

    fn log2(self) -> Complex<T> {
        self.ln().unscale(T::new(LN_2))
    }

    fn log10(self) -> Complex<T> {
        self.ln().unscale(T::new(LN_10))
    }

    fn sqrt(self) -> Complex<T> {
        let (Complex { re, im }, two) = (self, T::new(2.0));
        if im == T::ZERO {
            let root = re.abs().sqrt();
            let imaginary = Complex { re: T::ZERO, im: root.copysign(im) };
            select(re.is_sign_positive(), Complex { re: root, im }, imaginary)
        } else if re == T::ZERO {
            let root = (im.abs() / two).sqrt();
            Complex { re: root, im: root.copysign(im) }
        } else {
            Self::from_polar(self.norm().sqrt(), self.arg() / two)
        }
    }

    fn cbrt(self) -> Complex<T> {
        let (Complex { re, im }, two, three) = (self, T::new(2.0), T::new(3.0));
        if (im == T::ZERO) & re.is_sign_positive() {
            Complex { re: re.cbrt(), im }
        } else if im == T::ZERO {
            let half = re.abs().cbrt() / two;
            Complex { re: half, im: (three.sqrt() * half).copysign(im) }
        } else if re == T::ZERO {
            let half = im.abs().cbrt() / two;
            Complex { re: three.sqrt() * half, im: half.copysign(im) }
        } else {
            Self::from_polar(self.norm().cbrt(), self.arg() / three)
        }
    }

    fn powf(self, exponent: T) -> Complex<T> {
        let power = Self::from_polar(self.norm().powf(exponent), self.arg() * exponent);
        select(exponent == T::ZERO, real(T::ONE), power)
    }

    fn powc(self, exponent: Complex<T>) -> Complex<T> {
        select(exponent == real(T::ZERO), real(T::ONE), multiply(exponent, self.ln()).exp())
    }

    fn sin(self) -> Complex<T> {
        Complex { re: self.re.sin() * self.im.cosh(), im: self.re.cos() * self.im.sinh() }
    }

    fn cos(self) -> Complex<T> {
        Complex { re: self.re.cos() * self.im.cosh(), im: -self.re.sin() * self.im.sinh() }
    }

    fn tan(self) -> Complex<T> {
        let Complex { re, im } = plus(self, self);
        Complex { re: re.sin(), im: im.sinh() }.unscale(re.cos() + im.cosh())
    }

    fn sinh(self) -> Complex<T> {
        Complex { re: self.re.sinh() * self.im.cos(), im: self.re.cosh() * self.im.sin() }
    }

    fn cosh(self) -> Complex<T> {
        Complex { re: self.re.cosh() * self.im.cos(), im: self.re.sinh() * self.im.sin() }
    }

    fn tanh(self) -> Complex<T> {
        let Complex { re, im } = plus(self, self);
        Complex { re: re.sinh(), im: im.sin() }.unscale(re.cosh() + im.cos())
    }

    fn asin(self) -> Complex<T> {
        multiply(minus_i(), plus(cathetus(self), multiply(Self::i(), self)).ln())
    }

    fn acos(self) -> Complex<T> {
        multiply(minus_i(), plus(multiply(Self::i(), cathetus(self)), self).ln())
    }

    fn atan(self) -> Complex<T> {
        let two_i = Complex { re: T::ZERO, im: T::new(2.0) };
        let is_pole = (self.re == T::ZERO) & (self.im.abs() == T::ONE);
        let pole = Complex { re: T::ZERO, im: T::INFINITY.copysign(self.im) };
        select(is_pole, pole, divide(log_ratio(multiply(Self::i(), self)), two_i))
    }

    fn asinh(self) -> Complex<T> {
        plus(self, plus(real(T::ONE), multiply(self, self)).sqrt()).ln()
    }

    fn acosh(self) -> Complex<T> {
        let (one, two) = (real(T::ONE), real(T::new(2.0)));
        let root_of_half = |z: Complex<T>| divide(z, two).sqrt();
        multiply(two, plus(root_of_half(plus(self, one)), root_of_half(subtract(self, one))).ln())
    }

    fn atanh(self) -> Complex<T> {
        let is_pole = (self.re.abs() == T::ONE) & (self.im == T::ZERO);
        let pole = real(T::INFINITY.copysign(self.re));
        select(is_pole, pole, divide(log_ratio(self), real(T::new(2.0))))
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() | self.im.is_nan()
    }

    fn is_infinite(self) -> bool {
        !self.is_nan() & !self.is_finite()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() & self.im.is_finite()
    }

    fn is_normal(self) -> bool {
        self.re.is_normal() & self.im.is_normal()
    }
}
