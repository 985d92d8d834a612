//! `hint`'s functions, which a kernel does not pass on to its compiler.

use crate::cube;

#[cube(mirror)]
pub fn black_box<T>(value: T) -> T {
    value
}

#[cube(mirror)]
pub fn assert_unchecked(_: bool) {}
