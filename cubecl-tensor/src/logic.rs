//! Making masks, and choosing by them.

use cubecl_runtime::{DType, Result};
use cubecl_std::Comparison;

use crate::fusion::fuse;
use crate::tensor::require;
use crate::{Operand, Tensor};

macro_rules! comparisons {
    ($($name:ident $comparison:ident $operator:literal,)*) => {
        impl Tensor {$(
            #[doc = concat!("Whether `self ", $operator, " other`, as `bool`. No gradient passes.")]
            pub fn $name(&self, other: impl Operand) -> Result<Self> {
                self.compare(&other.like(self)?, Comparison::$comparison)
            }
        )*}
    };
}

comparisons! {
    equal Equal "==",
    not_equal NotEqual "!=",
    greater Greater ">",
    greater_equal GreaterEqual ">=",
    lower Less "<",
    lower_equal LessEqual "<=",
}

impl Tensor {
    fn compare(&self, other: &Self, comparison: Comparison) -> Result<Self> {
        // 16-bit floats are rounded first, so the answer is the same whether or not they are stored.
        let dtype = self.dtype();
        fuse(DType::Bool, [self, other], |[a, b]| a.cast(dtype).compare(&b.cast(dtype), comparison))
    }

    /// Whether both masks hold.
    pub fn and(&self, other: impl Operand) -> Result<Self> {
        self.select(&other.like(self)?, false)
    }

    /// Whether either mask holds.
    pub fn or(&self, other: impl Operand) -> Result<Self> {
        other.like(self)?.mask_fill(self, true)
    }

    /// The opposite mask.
    pub fn not(&self) -> Result<Self> {
        self.check_mask()?;
        self.equal(false)
    }

    /// Each element from `if_true` where this mask holds, and from `if_false` elsewhere. All three
    /// broadcast.
    pub fn select(&self, if_true: &Self, if_false: impl Operand) -> Result<Self> {
        if_false.like(if_true)?.mask_fill(self, if_true)
    }

    /// This tensor with `value` wherever the mask holds. All three broadcast.
    pub fn mask_fill(&self, mask: &Self, value: impl Operand) -> Result<Self> {
        let value = &value.like(self)?;
        mask.check_mask()?;
        self.check_device("mask", mask)?;
        let output = fuse(self.dtype(), [self, mask, value], |[x, mask, y]| mask.select(&y, &x))?;
        let output = output.with_rule(self, [mask], |g, [mask]| g.mask_fill(mask, 0));
        Ok(output.with_rule(value, [mask], |g, [mask]| mask.select(g, 0)))
    }

    fn check_mask(&self) -> Result<()> {
        require(self.dtype() == DType::Bool, "mask", || format!("{self} must hold bool"))
    }
}
