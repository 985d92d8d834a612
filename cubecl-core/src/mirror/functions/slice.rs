//! `slice`'s functions.

use super::make;
use crate::cube;
use crate::mirror::views::single;

#[cube(mirror)]
pub fn from_ref<T>(value: &T) -> &[T] {
    single(value)
}

#[cube(mirror)]
pub fn from_mut<T>(value: &mut T) -> &mut [T] {
    make(single::<T>(value))
}
