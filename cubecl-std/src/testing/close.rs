//! Comparing results with a reference.

use cubecl_runtime::DType;

/// How far a value may be from the expected one: `absolute + relative * |expected|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// No difference at all.
    pub const EXACT: Self = Self::new(0.0, 0.0);

    /// These two parts.
    pub const fn new(absolute: f64, relative: f64) -> Self {
        Self { absolute, relative }
    }

    /// A type's epsilon as both parts, which allows one rounding. Integers are exact.
    pub fn of(dtype: DType) -> Self {
        let epsilon = match dtype {
            DType::E4M3 => 1.0 / 8.0,
            DType::E5M2 => 1.0 / 4.0,
            DType::F16 => 1.0 / 1024.0,
            DType::BF16 => 1.0 / 128.0,
            DType::F32 => f32::EPSILON.into(),
            DType::F64 => f64::EPSILON,
            _ => 0.0,
        };
        Self::new(epsilon, epsilon)
    }

    /// Both parts multiplied by a factor.
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self::new(self.absolute * factor, self.relative * factor)
    }

    /// How far a value is past the tolerance, if it is.
    fn excess(self, actual: f64, expected: f64) -> Option<f64> {
        if actual == expected || actual.is_nan() && expected.is_nan() {
            return None;
        }
        let excess = (actual - expected).abs() - (self.absolute + self.relative * expected.abs());
        if excess.is_nan() { Some(f64::INFINITY) } else { (excess > 0.0).then_some(excess) }
    }
}

/// Panics unless each value is within the tolerance of the expected one, and shows the worst.
/// A NaN or an infinity matches only its like.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: Tolerance) {
    let len = expected.len();
    assert!(actual.len() == len, "there are {} values, and {len} were expected", actual.len());
    let excess = |index| Some((index, tolerance.excess(actual[index], expected[index])?));
    let wrong = Vec::from_iter((0..len).filter_map(excess));
    if let Some(&(worst, _)) = wrong.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)) {
        panic!(
            "{} of {len} values are outside {tolerance:?}, from index {}; the worst is at index \
             {worst}: {:?}, where {:?} was expected",
            wrong.len(),
            wrong[0].0,
            actual[worst],
            expected[worst]
        );
    }
}
