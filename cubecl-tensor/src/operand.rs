//! Numbers in the place of tensors.

use cubecl::Element;
use cubecl_runtime::{DType, Result};
use cubecl_std::Expression;

use crate::Tensor;
use crate::fusion::{Value, working_type};
use crate::tensor::require;

/// A tensor, a reference to one, or a number of any type.
///
/// A number takes the type of the tensor that it meets, and it is an error if that is an integer
/// type or `bool` and cannot hold it. A new number does not compile a new kernel.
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
        Value::constant(other.client(), dtype, number).map(Tensor::new)
    }
}

/// A float type takes any number, and the others only those that they hold exactly.
pub(crate) fn check_fits(number: impl Element, dtype: DType) -> Result<()> {
    if dtype.is_float() {
        return Ok(());
    }
    let float = f64::cast_from(number);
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
