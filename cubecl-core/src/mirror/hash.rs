//! `Hasher`.

use super::bounds;
use super::functions::mem::size_of;
use crate::cube;

macro_rules! hasher {
    ($($unsigned:ident $write_unsigned:ident $signed:ident $write_signed:ident,)*) => {
        #[cube(mirror, methods = hasher_methods)]
        #[diagnostic::on_unimplemented(
            message = "hashing with a `{Self}` is not `#[cube]`",
            note = "put `#[cube]` on the impl of `Hasher`"
        )]
        pub trait Hasher: core::hash::Hasher {
            fn finish(&self) -> u64;

            fn write(&mut self, bytes: &[u8]);

            $(
                fn $write_unsigned(&mut self, value: $unsigned) {
                    <Self as bounds::Hasher>::write(self, &value.to_le_bytes());
                }

                fn $write_signed(&mut self, value: $signed) {
                    <Self as bounds::Hasher>::$write_unsigned(self, value as $unsigned);
                }
            )*

            fn write_usize(&mut self, value: usize) {
                if size_of::<usize>() == 4 {
                    <Self as bounds::Hasher>::write(self, &(value as u32).to_le_bytes());
                } else {
                    <Self as bounds::Hasher>::write(self, &(value as u64).to_le_bytes());
                }
            }

            fn write_isize(&mut self, value: isize) {
                <Self as bounds::Hasher>::write_usize(self, value as usize);
            }
        }
    };
}

hasher! {
    u8 write_u8 i8 write_i8,
    u16 write_u16 i16 write_i16,
    u32 write_u32 i32 write_i32,
    u64 write_u64 i64 write_i64,
    u128 write_u128 i128 write_i128,
}
