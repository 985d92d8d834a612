//! Division by a number that the host knows.

use cubecl::prelude::*;

/// Numbers up to this one can be divided by multiplying.
pub(super) const MAX_NARROW: usize = i32::MAX as usize;

/// A kernel argument to divide by. While the dividends are below 2^31, a division is a multiply,
/// an add and a shift.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    value: usize,
    multiplier: u32,
    shift: u32,
    #[comptime]
    is_narrow: bool,
}

impl Divisor {
    /// A divisor for dividends up to `max_dividend`. Dividing by zero is a kernel panic.
    pub fn new(value: usize, max_dividend: usize) -> Self {
        if value == 0 || value.max(max_dividend) > MAX_NARROW {
            return Self { value, multiplier: 0, shift: 0, is_narrow: false };
        }
        // 2^(32 + shift) / value, rounded up, has 33 bits. The top one is left out.
        let shift = value.next_power_of_two().trailing_zeros();
        let multiplier = (1u64 << (32 + shift)).div_ceil(value as u64) as u32;
        Self { value, multiplier, shift, is_narrow: true }
    }
}

#[cube]
impl Divisor {
    /// The number itself.
    pub fn value(&self) -> usize {
        self.value
    }

    /// The quotient and the remainder.
    pub fn div_rem(&self, dividend: usize) -> (usize, usize) {
        if self.is_narrow {
            let dividend = dividend as u32;
            let quotient = (dividend.mul_high(self.multiplier) + dividend) >> self.shift;
            (quotient as usize, (dividend - quotient * self.value as u32) as usize)
        } else {
            let quotient = dividend / self.value;
            (quotient, dividend - quotient * self.value)
        }
    }
}
