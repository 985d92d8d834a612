//! The reductions behind [`Op`](crate::Op), each in the type that it accumulates in.

use core::marker::PhantomData;

use cubecl::prelude::*;
use cubecl_runtime::TensorElement;

use crate::Reduction;

/// Which end of the order is sought.
#[cube(launch)]
#[derive(Clone, Copy)]
pub enum End {
    Least,
    Greatest,
}

#[cube]
impl End {
    /// The value that beats no other. For an integer the cast saturates.
    fn worst<A: Numeric>(self) -> A {
        match self {
            Self::Least => A::cast_from(f32::INFINITY),
            Self::Greatest => A::cast_from(f32::NEG_INFINITY),
        }
    }

    /// Whether `a` is nearer to this end than `b`. NaN beats every number.
    #[allow(clippy::eq_op)]
    fn beats<A: Numeric>(self, a: A, b: A) -> bool {
        let loses = match self {
            Self::Least => a >= b,
            Self::Greatest => a <= b,
        };
        !loses & (b == b)
    }
}

/// The reductions whose state is one number.
#[cube(launch)]
#[derive(Clone, Copy)]
pub enum Folding {
    Sum,
    Product,
    Extreme(End),
    /// It keeps the negated magnitude, which a signed integer holds even for its `MIN`.
    MaxAbs,
}

#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Fold<A>(pub Folding, pub PhantomData<A>);

#[cube(fused_math)]
impl<A: Numeric + TensorElement> Reduction for Fold<A> {
    type Value = A;
    type State = A;
    type Output = A;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> A {
        match self.0 {
            Folding::Sum | Folding::MaxAbs => A::ZERO,
            Folding::Product => A::ONE,
            Folding::Extreme(end) => end.worst::<A>(),
        }
    }

    fn add(&self, state: A, value: A, _: usize) -> A {
        match self.0 {
            Folding::MaxAbs => self.merge(state, A::ZERO - value.abs()),
            _ => self.merge(state, value),
        }
    }

    fn merge(&self, a: A, b: A) -> A {
        match self.0 {
            Folding::Sum => a + b,
            Folding::Product => a * b,
            Folding::Extreme(end) => select(end.beats(b, a), b, a),
            Folding::MaxAbs => select(End::Least.beats(b, a), b, a),
        }
    }

    fn finish(&self, state: A, _: usize) -> A {
        match self.0 {
            Folding::MaxAbs => state.abs(),
            _ => state,
        }
    }
}

/// The first index, as an `I`, of the value that is nearest to an end.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Find<A, I>(pub End, pub PhantomData<(A, I)>);

#[cube(fused_math)]
impl<A: Numeric, I: Int + TensorElement> Reduction for Find<A, I> {
    type Value = A;
    type State = (A, I);
    type Output = I;

    /// If nothing beats this, every element is the same, and index 0 is right.
    fn identity(&self) -> (A, I) {
        (self.0.worst::<A>(), I::ZERO)
    }

    fn add(&self, state: (A, I), value: A, index: usize) -> (A, I) {
        let wins = self.0.beats(value, state.0);
        (select(wins, value, state.0), select(wins, I::cast_from(index), state.1))
    }

    fn merge(&self, a: (A, I), b: (A, I)) -> (A, I) {
        let wins = self.0.beats(b.0, a.0) | (!self.0.beats(a.0, b.0) & (b.1 < a.1));
        (select(wins, b.0, a.0), select(wins, b.1, a.1))
    }

    fn finish(&self, state: (A, I), _: usize) -> I {
        state.1
    }
}

/// Whether some element has this truth value. `all` is the lack of a false one.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Logic {
    #[comptime]
    pub sought: bool,
}

#[cube]
impl Reduction for Logic {
    type Value = bool;
    type State = u32;
    type Output = bool;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> u32 {
        0
    }

    fn add(&self, found: u32, value: bool, _: usize) -> u32 {
        found | (value == self.sought) as u32
    }

    fn merge(&self, a: u32, b: u32) -> u32 {
        a | b
    }

    fn finish(&self, found: u32, _: usize) -> bool {
        (found != 0) == self.sought
    }
}

/// A float that a tensor can hold.
pub trait Real: Float + TensorElement {}

impl<F: Float + TensorElement> Real for F {}

#[cube(fast_math)]
fn quick_ratio<F: Float>(a: F, b: F) -> F {
    a / b
}

#[cube(fast_math)]
pub fn quick_exp<F: Float>(x: F) -> F {
    x.exp()
}

/// A count, a mean, and the sum of the squared deviations from it.
#[cube]
#[derive(Clone, Copy, Default)]
pub struct Moments<F> {
    count: F,
    pub mean: F,
    deviations: F,
}

/// Welford's method, which loses nothing to a large mean.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Variance<F> {
    pub correction: usize,
    pub float: PhantomData<F>,
}

#[cube(fused_math)]
impl<F: Real> Reduction for Variance<F> {
    type Value = F;
    type State = Moments<F>;
    type Output = F;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> Moments<F> {
        Moments { count: F::ZERO, mean: F::ZERO, deviations: F::ZERO }
    }

    fn add(&self, state: Moments<F>, value: F, _: usize) -> Moments<F> {
        let (count, gap) = (state.count + F::ONE, value - state.mean);
        let mean = state.mean + gap * quick_ratio(F::ONE, count);
        Moments { count, mean, deviations: state.deviations + gap * (value - mean) }
    }

    fn merge(&self, a: Moments<F>, b: Moments<F>) -> Moments<F> {
        let (count, gap) = (a.count + b.count, b.mean - a.mean);
        // An approximate ratio of 1 would leave an error in proportion to the mean.
        let share = select(a.count == F::ZERO, F::ONE, quick_ratio(b.count, count));
        let between = (gap * share) * select(b.count == F::ZERO, F::ZERO, gap * a.count);
        Moments {
            count,
            mean: a.mean + gap * share,
            deviations: a.deviations + b.deviations + between,
        }
    }

    fn finish(&self, state: Moments<F>, len: usize) -> F {
        let undefined = select(state.deviations > F::ZERO, F::INFINITY, F::NAN);
        let freedom = F::cast_from(len.saturating_sub(self.correction));
        // A gap that overflows leaves −∞.
        select(len > self.correction, state.deviations.abs() / freedom, undefined)
    }
}

/// The sum of the squares.
#[cube]
pub struct Squares<F>(pub PhantomData<F>);

#[cube(fused_math)]
impl<F: Real> Reduction for Squares<F> {
    type Value = F;
    type State = F;
    type Output = F;

    fn identity(&self) -> F {
        F::ZERO
    }

    fn add(&self, sum: F, value: F, _: usize) -> F {
        sum + value * value
    }

    fn merge(&self, a: F, b: F) -> F {
        a + b
    }

    fn finish(&self, sum: F, len: usize) -> F {
        sum / F::cast_from(len)
    }
}

/// Its state is the greatest element `m`, and the sum of `exp(x - m)`.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct LogSumExp<F>(pub PhantomData<F>);

#[cube(fused_math)]
impl<F: Real> Reduction for LogSumExp<F> {
    type Value = F;
    type State = (F, F);
    type Output = F;

    const IGNORES_INDEX: bool = true;

    fn identity(&self) -> (F, F) {
        (F::NEG_INFINITY, F::ZERO)
    }

    fn add(&self, state: (F, F), value: F, _: usize) -> (F, F) {
        self.merge(state, (value, F::ONE))
    }

    fn merge(&self, a: (F, F), b: (F, F)) -> (F, F) {
        // Equal infinities have no difference. The quick exponential errs only where it is tiny.
        let scale = select(a.0 == b.0, F::ONE, quick_exp(-(a.0 - b.0).abs()));
        let rises = b.0 > a.0;
        (select(rises, b.0, a.0), select(rises, a.1 * scale + b.1, b.1 * scale + a.1))
    }

    fn finish(&self, state: (F, F), _: usize) -> F {
        state.0 + state.1.ln()
    }
}
