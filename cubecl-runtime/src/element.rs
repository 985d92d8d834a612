//! The types that buffers hold, and their bytes.

use core::any::{TypeId, type_name};
use std::alloc::{Layout, alloc_zeroed};

use bytemuck::{CheckedBitPattern, NoUninit};
use half::{bf16, f16};

use crate::{DType, Error, Result, e4m3, e5m2};

/// What a [`Buffer`](crate::Buffer) can hold: every [`bytemuck::Pod`] type, and `bool`.
///
/// A `bool` is one byte, and any value but zero downloads as `true`.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be moved between the host and a device",
    note = "a struct needs `#[repr(C)]`, no padding, and `#[derive(Clone, Copy, Pod, Zeroable)]` from \
            the crate `bytemuck`; to use it in kernels, put `#[cube]` above those"
)]
pub trait BufferElement: NoUninit + CheckedBitPattern + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: NoUninit + CheckedBitPattern + Send + Sync> BufferElement for T {}

/// A scalar type that a [`TensorHandle`](crate::TensorHandle) can hold.
pub trait TensorElement: BufferElement + sealed::Sealed {
    /// The type as a run-time value.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! tensor_elements {
    ($($ty:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $ty {}

        impl TensorElement for $ty {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

tensor_elements!(
    bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32,
    u64 => U64, f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, e4m3 => E4M3, e5m2 => E5M2
);

pub(crate) fn bytes_of<T: BufferElement>(values: &[T]) -> &[u8] {
    if size_of::<T>() == 0 { &[] } else { bytemuck::cast_slice(values) }
}

/// Whether every bit pattern is a valid `T`.
pub fn takes_any_bits<T: BufferElement>() -> bool {
    // Only such a type can be its own `Bits`.
    TypeId::of::<T>() == TypeId::of::<T::Bits>()
}

/// Makes `len` values from the bytes that `fill` writes.
pub(crate) fn receive<T: BufferElement>(
    len: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Vec<T>> {
    let mut values = zeroed_capacity::<T>(len)?;
    let size = len * size_of::<T>();
    // SAFETY: the vector's capacity has this many bytes, which are initialised and not borrowed.
    let bytes = unsafe { core::slice::from_raw_parts_mut(values.as_mut_ptr().cast::<u8>(), size) };
    fill(bytes)?;
    if TypeId::of::<T>() == TypeId::of::<bool>() {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    } else if !takes_any_bits::<T>() && bytemuck::checked::try_cast_slice::<u8, T>(bytes).is_err() {
        let message = format!("it holds bytes that are not a valid `{}`", type_name::<T>());
        return Err(Error::invalid_argument("buffer", message));
    }
    // SAFETY: the capacity is `len`, and the bytes were just found to be valid values.
    unsafe { values.set_len(len) };
    Ok(values)
}

/// Overwrites `values` with the bytes that `fill` writes.
pub(crate) fn receive_into<T: BufferElement>(
    values: &mut [T],
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<()> {
    if !takes_any_bits::<T>() {
        values.copy_from_slice(&receive(values.len(), fill)?);
        return Ok(());
    }
    // SAFETY: `T` has no padding, and any bytes are a valid `T`.
    fill(unsafe {
        core::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values))
    })
}

/// An empty vector with room for `len` values. The allocator zeroes large ones without touching them.
fn zeroed_capacity<T>(len: usize) -> Result<Vec<T>> {
    let no_room = || Error::OutOfMemory {
        bytes: (len as u64).saturating_mul(size_of::<T>() as u64),
        reason: "the host is out of memory".into(),
    };
    let layout = Layout::array::<T>(len).map_err(|_| no_room())?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout is not empty.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(no_room());
    }
    // SAFETY: the global allocator gave this memory for the layout of `len` values.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), 0, len) })
}
