//! The same place as another type of slice.

use super::functions::make;
use super::slice::part;
use crate::cube;
use crate::lower::{Flow, Lowerer, Value, View};

fn viewed(cx: &mut Lowerer, reference: &Value, view: View) -> Flow {
    let place =
        if view == View::Single { cx.dereference(reference) } else { cx.slice_of(reference) }?;
    let place = cx.viewed(place, view)?;
    Ok(cx.reference(&place))
}

#[cube(mirror)]
pub(super) fn single<T>(value: &T) -> &[T] {
    intrinsic!(|cx, args| viewed(cx, &args[0], View::Single))
}

#[cube(mirror)]
fn chunks<T, const N: usize>(slice: &[T]) -> &[[T; N]] {
    intrinsic!(|cx, args| viewed(cx, &args[0], View::Chunks(N as u64)))
}

#[cube(extension = ViewMethods<T>)]
impl<T> [T] {
    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        assert!(N != 0, "chunk size must be non-zero");
        (chunks(self), part(self, self.len() / N * N..))
    }

    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) {
        make(self.as_chunks::<N>())
    }

    fn as_rchunks<const N: usize>(&self) -> (&[T], &[[T; N]]) {
        assert!(N != 0, "chunk size must be non-zero");
        (part(self, ..self.len() % N), chunks(part(self, self.len() % N..)))
    }

    fn as_rchunks_mut<const N: usize>(&mut self) -> (&mut [T], &mut [[T; N]]) {
        make(self.as_rchunks::<N>())
    }

    fn as_chunks_unchecked<const N: usize>(&self) -> &[[T; N]] {
        self.as_chunks().0
    }

    fn as_chunks_unchecked_mut<const N: usize>(&mut self) -> &mut [[T; N]] {
        self.as_chunks_mut().0
    }
}

#[cube(extension = FlattenMethods<T>)]
impl<T, const N: usize> [[T; N]] {
    fn as_flattened(&self) -> &[T] {
        intrinsic!(|cx, args| viewed(cx, &args[0], View::Flattened(N as u64)))
    }

    fn as_flattened_mut(&mut self) -> &mut [T] {
        make(self.as_flattened())
    }
}

#[cube(extension = OptionAsSlice<T>)]
impl<T> Option<T> {
    fn as_slice(&self) -> &[T] {
        if let Some(value) = self { single(value) } else { &[] }
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        make(self.as_slice())
    }
}
