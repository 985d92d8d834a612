//! Pieces of a slice that have one length: chunks, windows and arrays.

use core::ops::Range;
use core::slice::{
    ArrayWindows, Chunks, ChunksExact, ChunksExactMut, ChunksMut, RChunks, RChunksExact,
    RChunksExactMut, RChunksMut, Windows,
};

use super::adaptors::prelude::*;
use super::functions::make;
use super::slice::{indexed, part};

/// The elements from `start` on as an array, which is a slice whose length is a constant.
#[cube(mirror)]
fn array_at<T, const N: usize>(slice: &[T], start: usize) -> &[T; N] {
    make(part(part(slice, start..), ..N))
}

/// The positions, the function from one to its piece, and a function that gives the remainder.
type State<'a, T> = (Range<usize>, fn(usize) -> &'a [T], fn() -> &'a [T]);

#[cube(mirror)]
fn pieces<T, R>(slice: &[T], count: usize, step: usize, size: usize, is_ragged: bool) -> R {
    let piece = move |index: usize| {
        let start = index.wrapping_mul(step);
        let size = if is_ragged { size.min(slice.len().wrapping_sub(start)) } else { size };
        part(slice, start..start.wrapping_add(size))
    };
    make((0..count, piece, move || part(slice, count.wrapping_mul(step)..)))
}

#[cube(mirror)]
fn chunk_count(len: usize, size: usize, is_ragged: bool) -> usize {
    assert!(size != 0, "chunk size must be non-zero");
    if is_ragged { len.div_ceil(size) } else { len / size }
}

#[cube(mirror)]
fn chunks<T, R>(slice: &[T], size: usize, is_ragged: bool) -> R {
    pieces(slice, chunk_count(slice.len(), size, is_ragged), size, size, is_ragged)
}

#[cube(mirror)]
fn chunks_from_back<T, R>(slice: &[T], size: usize, is_ragged: bool) -> R {
    let count = chunk_count(slice.len(), size, is_ragged);
    let end = move |index: usize| slice.len().wrapping_sub(index.wrapping_mul(size));
    let chunk = move |index: usize| {
        let end = end(index);
        part(slice, end.wrapping_sub(if is_ragged { size.min(end) } else { size })..end)
    };
    make((0..count, chunk, move || part(slice, ..end(count))))
}

#[cube(mirror)]
fn window_count(len: usize, size: usize) -> usize {
    assert!(size != 0, "window size must be non-zero");
    len.saturating_sub(size - 1)
}

#[cube(extension = ChunkMethods<T>)]
impl<T> [T] {
    fn chunks(&self, size: usize) -> Chunks<'_, T> {
        chunks(self, size, true)
    }

    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        chunks(self, size, true)
    }

    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        chunks(self, size, false)
    }

    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        chunks(self, size, false)
    }

    fn rchunks(&self, size: usize) -> RChunks<'_, T> {
        chunks_from_back(self, size, true)
    }

    fn rchunks_mut(&mut self, size: usize) -> RChunksMut<'_, T> {
        chunks_from_back(self, size, true)
    }

    fn rchunks_exact(&self, size: usize) -> RChunksExact<'_, T> {
        chunks_from_back(self, size, false)
    }

    fn rchunks_exact_mut(&mut self, size: usize) -> RChunksExactMut<'_, T> {
        chunks_from_back(self, size, false)
    }

    fn windows(&self, size: usize) -> Windows<'_, T> {
        pieces(self, window_count(self.len(), size), 1, size, false)
    }

    fn array_windows<const N: usize>(&self) -> ArrayWindows<'_, T, N> {
        make((0..window_count(self.len(), N), self))
    }

    fn as_array<const N: usize>(&self) -> Option<&[T; N]> {
        (self.len() == N).then_some(array_at(self, 0))
    }

    fn as_mut_array<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        make(self.as_array::<N>())
    }

    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        (self.len() >= N).then_some(array_at(self, 0))
    }

    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        make(self.first_chunk::<N>())
    }

    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        (self.len() >= N).then_some(array_at(self, self.len().wrapping_sub(N)))
    }

    fn last_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        make(self.last_chunk::<N>())
    }

    fn split_first_chunk<const N: usize>(&self) -> Option<(&[T; N], &[T])> {
        self.first_chunk::<N>().map(|chunk| (chunk, part(self, N..)))
    }

    fn split_first_chunk_mut<const N: usize>(&mut self) -> Option<(&mut [T; N], &mut [T])> {
        make(self.split_first_chunk::<N>())
    }

    fn split_last_chunk<const N: usize>(&self) -> Option<(&[T], &[T; N])> {
        self.last_chunk::<N>().map(|chunk| (part(self, ..self.len().wrapping_sub(N)), chunk))
    }

    fn split_last_chunk_mut<const N: usize>(&mut self) -> Option<(&mut [T], &mut [T; N])> {
        make(self.split_last_chunk::<N>())
    }
}

indexed! {
    [T] Chunks<'_, T>, INDEXED;
    [T] ChunksMut<'_, T>, INDEXED;
    [T] ChunksExact<'_, T>, INDEXED;
    [T] ChunksExactMut<'_, T>, INDEXED;
    [T] RChunks<'_, T>, INDEXED;
    [T] RChunksMut<'_, T>, INDEXED;
    [T] RChunksExact<'_, T>, INDEXED;
    [T] RChunksExactMut<'_, T>, INDEXED;
    [T] Windows<'_, T>, INDEXED;
}

indexed!(
    ['a, T, const N: usize] ArrayWindows<'a, T, N>, INDEXED,
    |slice: &'a [T], index| array_at(*slice, index)
);

/// An iterator that leaves out the last, shorter chunk. `Chunk` is its item.
pub trait Exact<Chunk> {}

impl<'a, T> Exact<&'a [T]> for ChunksExact<'a, T> {}

impl<'a, T> Exact<&'a [T]> for RChunksExact<'a, T> {}

impl<'a, T> Exact<&'a mut [T]> for ChunksExactMut<'a, T> {}

impl<'a, T> Exact<&'a mut [T]> for RChunksExactMut<'a, T> {}

#[cube(extension = RestOfExactChunks<'a, T: 'a>)]
impl<'a, T: 'a, I: Exact<&'a [T]>> I {
    fn remainder(&self) -> &'a [T] {
        let (_, _, remainder) = state::<State<'a, T>, _>(self);
        remainder()
    }
}

#[cube(extension = RestOfExactChunksMut<'a, T: 'a>: Sized)]
impl<'a, T: 'a, I: Exact<&'a mut [T]>> I {
    fn into_remainder(self) -> &'a mut [T] {
        let (_, _, remainder) = state::<State<'a, T>, _>(&self);
        make(remainder())
    }
}
