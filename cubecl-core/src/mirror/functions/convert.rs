//! `convert`'s functions.

use crate::cube;

#[cube(mirror)]
pub fn identity<T>(value: T) -> T {
    value
}
