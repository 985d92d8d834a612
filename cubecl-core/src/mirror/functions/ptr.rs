//! `ptr`'s reads and writes. A kernel's only pointers are the references that these are called with,
//! which nothing else changes meanwhile, so a volatile access is a plain one.

use super::make;
use crate::cube;

type Shared<T> = *const T;
type Mutable<T> = *mut T;

macro_rules! accesses {
    ($($read:ident $write:ident,)*) => {$(
        #[cube(mirror)]
        pub fn $read<T>(source: Shared<T>) -> T {
            *make::<&T, _>(source)
        }

        #[cube(mirror)]
        pub fn $write<T>(target: Mutable<T>, value: T) {
            *make::<&mut T, _>(target) = value;
        }
    )*};
}

accesses!(read write, read_unaligned write_unaligned, read_volatile write_volatile,);
