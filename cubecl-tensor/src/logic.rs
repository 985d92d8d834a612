//! Making masks, and choosing by them.

use cubecl_runtime::{DType, Result};
use cubecl_std::Comparison;

use crate::fusion::fuse;
use crate::operand::Sealed;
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
    greater_than Greater ">",
    greater_equal GreaterEqual ">=",
    less_than Less "<",
    less_equal LessEqual "<=",
}

impl Tensor {
    fn compare(&self, other: &Self, comparison: Comparison) -> Result<Self> {
        // A number is rounded first, so that it equals an element that was set to it.
        let dtype = self.dtype();
        fuse(self.client(), DType::Bool, [self, other], move |[a, b]| {
            a.cast(dtype).compare(&b.cast(dtype), comparison)
        })
    }

    /// Whether both masks hold.
    pub fn and(&self, other: impl Operand) -> Result<Self> {
        self.select(&other.like(self)?, false)
    }

    /// Whether either mask holds.
    pub fn or(&self, other: impl Operand) -> Result<Self> {
        self.select(self, other)
    }

    /// The opposite mask.
    pub fn not(&self) -> Result<Self> {
        self.check_mask()?;
        self.equal(false)
    }

    /// Each element from `if_true` where this mask holds, and from `if_false` elsewhere. All three
    /// broadcast.
    pub fn select(&self, if_true: &Self, if_false: impl Operand) -> Result<Self> {
        self.choose(self, if_true, &if_false.like(if_true)?)
    }

    /// This tensor with `value` wherever the mask holds. All three broadcast.
    pub fn mask_fill(&self, mask: &Self, value: impl Operand) -> Result<Self> {
        self.choose(mask, &value.like(self)?, self)
    }

    /// Runs on this tensor's stream, whichever of the three it is.
    fn choose(&self, mask: &Self, if_true: &Self, if_false: &Self) -> Result<Self> {
        mask.check_mask()?;
        if_true.check_device("mask", mask)?;
        let operands = [mask, if_true, if_false];
        let output = fuse(self.client(), if_true.dtype(), operands, |[m, a, b]| m.select(a, b))?;
        let output = output.with_rule(if_true, [mask], |g, [mask]| g.choose(mask, g, &0.like(g)?));
        Ok(output.with_rule(if_false, [mask], |g, [mask]| g.mask_fill(mask, 0)))
    }

    fn check_mask(&self) -> Result<()> {
        require(self.dtype() == DType::Bool, "mask", || format!("{self} must hold bool"))
    }
}
