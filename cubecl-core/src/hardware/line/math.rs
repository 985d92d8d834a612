//! The methods of scalars, on each lane of a line.

use cubecl_ir::Binary;

use super::{IntoLine, Line, select_many};
use crate::lower::Value;
use crate::{Element, Float, Int, Numeric, cube};

macro_rules! each_lane {
    ($bound:ident { $($name:ident)* } -> $result:ty) => {
        #[cube(builtin)]
        impl<T: $bound> Line<T> {$(
            #[doc = concat!("`", stringify!($name), "` of each lane.")]
            pub fn $name(self) -> Line<$result> {
                self.map(T::$name)
            }
        )*}
    };
    ($bound:ident, other { $($name:ident)* }) => {
        #[cube(builtin)]
        impl<T: $bound> Line<T> {$(
            #[doc = concat!("`", stringify!($name), "` of each pair of lanes.")]
            pub fn $name(self, other: impl IntoLine<T>) -> Self {
                self.zip_map(other.into_line(), T::$name)
            }
        )*}
    };
}

each_lane!(Numeric { abs } -> T);
each_lane!(Numeric, other { min max });
each_lane!(Float {
    floor ceil trunc round round_ties_even fract signum recip sqrt inverse_sqrt cbrt exp exp2 exp_m1
    ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc
    to_degrees to_radians
} -> T);
each_lane!(Float { is_nan is_infinite is_finite is_sign_negative is_sign_positive } -> bool);
each_lane!(Float { to_bits } -> T::Bits);
each_lane!(Float, other { powf atan2 hypot copysign });
each_lane!(Int { wrapping_neg reverse_bits swap_bytes } -> T);
each_lane!(Int { count_ones leading_zeros trailing_zeros } -> u32);
each_lane!(Int, other { wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub mul_high });

macro_rules! comparisons {
    ($($name:ident $operator:tt)*) => {
        #[cube(builtin)]
        impl<T: Element> Line<T> {$(
            #[doc = concat!("`", stringify!($operator), "` on each pair of lanes.")]
            pub fn $name(self, other: impl IntoLine<T>) -> Line<bool> {
                self.zip_map(other.into_line(), |a, b| a $operator b)
            }
        )*}
    };
}

comparisons!(equal == not_equal != less_than < greater_than > less_equal <= greater_equal >=);

#[cube(builtin)]
impl<T: Numeric> Line<T> {
    /// The sum of the lanes, from the first to the last.
    pub fn sum(self) -> T {
        self.reduce(|a, b| a + b)
    }

    /// The sum of the products of the lanes.
    pub fn dot(self, other: Self) -> T {
        (self * other).sum()
    }

    /// `clamp` of each lane.
    pub fn clamp(self, min: impl IntoLine<T>, max: impl IntoLine<T>) -> Self {
        let (min, max) = (min.into_line(), max.into_line());
        assert!(min.less_equal(max).all(), "min > max, or either was NaN");
        let below_max = select_many(self.greater_than(max), max, self);
        // See `clamped` for why a NaN has a test of its own.
        select_many(self.not_equal(self), self, select_many(self.less_than(min), min, below_max))
    }
}

#[cube(builtin)]
impl<T: Float> Line<T> {
    /// `self * factor + addend` on each lane, rounded once.
    pub fn mul_add(self, factor: impl IntoLine<T>, addend: impl IntoLine<T>) -> Self {
        self.fused(factor.into_line(), addend.into_line())
    }

    fn fused(self, factor: Self, addend: Self) -> Self {
        intrinsic!(|cx, args| cx.lanewise(args, |cx, x| Ok(cx.ir.mul_add(x[0], x[1], x[2]))), {
            let size = self.common_size(&(factor + addend));
            Self::build(size, |lane| {
                self.lanes[lane].mul_add(factor.lanes[lane], addend.lanes[lane])
            })
        })
    }

    /// The Euclidean length: `self.dot(self).sqrt()`.
    pub fn magnitude(self) -> T {
        self.dot(self).sqrt()
    }

    /// Each lane divided by the [`magnitude`](Self::magnitude). A line of zeros gives NaNs.
    pub fn normalize(self) -> Self {
        self / self.magnitude()
    }

    /// The logarithm of each lane to a base.
    pub fn log(self, base: impl IntoLine<T>) -> Self {
        self.zip_map(base.into_line(), T::log)
    }

    /// Each lane to an integer power.
    pub fn powi(self, exponent: i32) -> Self {
        self.map(|lane| lane.powi(exponent))
    }

    /// The lanes with these representations.
    pub fn from_bits(bits: Line<T::Bits>) -> Self {
        bits.map(T::from_bits)
    }
}

#[cube(builtin)]
impl Line<bool> {
    /// Whether every lane is true.
    pub fn all(self) -> bool {
        intrinsic!(
            |cx, args| args[0].parts().iter().try_fold(Value::from(true), |all, lane| cx
                .binary(Binary::And, &[all, lane.clone()])),
            self.lanes[..self.size.unwrap_or(1)].iter().all(|&lane| lane)
        )
    }

    /// Whether any lane is true.
    pub fn any(self) -> bool {
        !(!self).all()
    }
}
