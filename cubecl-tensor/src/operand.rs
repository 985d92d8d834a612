//! Numbers in the place of tensors.

use cubecl::Element;
use cubecl::prelude::{bf16, e4m3, e5m2, f16};
use cubecl_runtime::{DType, Result};
use cubecl_std::Expression;

use crate::Tensor;
use crate::fusion::extend;
use crate::tensor::require;
use crate::value::{Step, working_type};

/// A tensor, a reference to one, or a number of any type.
///
/// It is an error if the type of the tensor that a number meets cannot hold it: exactly, for an
/// integer type or `bool`, and without making it infinite, for a float. Arithmetic on 16-bit floats
/// takes it as an `f32`. A new number does not compile a new kernel.
pub trait Operand: Sealed {}

impl Operand for Tensor {}

impl Operand for &Tensor {}

impl<T: Element> Operand for T {}

pub trait Sealed {
    /// The operand as a tensor with the type and device of `other`.
    fn like(self, other: &Tensor) -> Result<Tensor>;
}

impl Sealed for Tensor {
    fn like(self, other: &Tensor) -> Result<Tensor> {
        other.check_alike("other", &self)?;
        Ok(self)
    }
}

impl Sealed for &Tensor {
    fn like(self, other: &Tensor) -> Result<Tensor> {
        self.clone().like(other)
    }
}

impl<T: Element> Sealed for T {
    fn like(self, other: &Tensor) -> Result<Tensor> {
        let dtype = other.dtype();
        check_fits(self, dtype)?;
        let number = Expression::scalar(self, working_type(dtype));
        extend(other.client(), dtype, &[], &[], Step::Number(number))
    }
}

/// A float type takes any number that stays finite, and the others only those that they hold exactly.
pub(crate) fn check_fits(number: impl Element, dtype: DType) -> Result<()> {
    let float = f64::cast_from(number);
    if dtype.is_float() {
        let (fits, greatest) = match dtype {
            // These would saturate.
            DType::E4M3 => (float.abs() <= e4m3::MAX.into(), e4m3::MAX.into()),
            DType::E5M2 => (float.abs() <= e5m2::MAX.into(), e5m2::MAX.into()),
            DType::F16 => (f16::from_f32(float as f32).is_finite(), f16::MAX.to_f32()),
            DType::BF16 => (bf16::from_f32(float as f32).is_finite(), bf16::MAX.to_f32()),
            _ => (dtype == DType::F64 || (float as f32).is_finite(), f32::MAX),
        };
        return require(fits || !float.is_finite(), "value", || {
            format!(
                "a tensor of {dtype} cannot hold {float:?}, which is past ±{greatest:?}; use a \
                 smaller number or an infinity, or cast the tensor to a wider type"
            )
        });
    }
    let whole: i128 =
        if float < 0.0 { i64::cast_from(number).into() } else { u64::cast_from(number).into() };
    let range = match dtype {
        DType::Bool => 0..2,
        _ if dtype.is_signed_int() => -1 << (dtype.bits() - 1)..1 << (dtype.bits() - 1),
        _ => 0..1 << dtype.bits(),
    };
    // The cast saturates, and the greatest `u64` rounds to the float past it.
    let is_saturated = whole == u64::MAX.into() && number.to_string() != whole.to_string();
    require(whole as f64 == float && !is_saturated && range.contains(&whole), "value", || {
        format!("a tensor of {dtype} cannot hold {number}")
    })
}
