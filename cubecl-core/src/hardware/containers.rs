//! The owners of memory, which dereference to slices.

use core::ops::{self, Deref, DerefMut, Index, IndexMut};
use core::slice::SliceIndex;

use crate::lower::{Flow, Kind, LINES_ACROSS, Lowerer, Pointer, Step, Storage, Value, shapes};
use crate::{CubeType, Element, Line, cube};

/// A sequence whose length is chosen at launch or at comptime.
///
/// As a kernel's parameter it is a buffer, and the same as a slice. [`Array::new`] makes one that
/// belongs to the unit.
#[derive(Debug)]
pub struct Array<T>(Vec<T>);

/// A sequence that the units of a cube share. Order their accesses with `sync_cube`.
///
/// `T` can be any type without references, a `#[cube]` struct or enum included.
#[derive(Debug)]
pub struct SharedMemory<T>(Vec<T>);

/// A buffer with a shape and strides.
///
/// It dereferences to the slice from its first element to the last that its strides reach. Over
/// lines, shape and strides count elements, while `len` and indices count lines.
///
/// `tensor[[row, column]]` applies the strides and checks each axis. Over lines, it is the line that
/// holds that element, and the last axis must have stride 1.
#[derive(Debug)]
pub struct Tensor<T> {
    data: Vec<T>,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

/// What all three are while lowering.
pub(crate) fn container(
    cx: &mut Lowerer,
    data: &Pointer,
    shape: Vec<Value>,
    strides: Vec<Value>,
) -> Value {
    let fields = vec![
        cx.reference(data),
        Value::node(Kind::Array, shape),
        Value::node(Kind::Array, strides),
    ];
    Value::construct(shapes::CONTAINER, 0, fields)
}

/// Lowers a constructor whose arguments are the length and, for lines, their width.
fn allocate<T: CubeType>(cx: &mut Lowerer, args: &[Value], storage: fn(usize) -> Storage) -> Flow {
    let len = cx.known_size(&args[0], "the length of this memory")?;
    let width =
        args.get(1).map(|width| cx.known_size(width, "the width of these lines")).transpose()?;
    let data =
        cx.allocate("", &T::describe(cx, false)?, width, storage(len), cx.ir.address(len as u64))?;
    Ok(container(cx, &data, Vec::new(), Vec::new()))
}

#[cube(builtin)]
impl<T: CubeType + Default> Array<T> {
    /// An array of the unit's own, of a comptime length. Its values are unspecified until written.
    pub fn new(len: usize) -> Self {
        intrinsic!(
            |cx, args| allocate::<T>(cx, args, Storage::Local),
            Self(core::iter::repeat_with(T::default).take(len).collect())
        )
    }
}

#[cube(builtin)]
impl<T: Element> Array<T> {
    /// As [`Array::new`], of `len` lines with a comptime width.
    pub fn new_lined(len: usize, line_size: usize) -> Array<Line<T>> {
        intrinsic!(
            |cx, args| allocate::<Line<T>>(cx, args, Storage::Local),
            Array(vec![Line::splat(T::default(), line_size); len])
        )
    }
}

/// Makes an argument for calling a `#[cube]` function on the host.
impl<T> From<Vec<T>> for Array<T> {
    fn from(elements: Vec<T>) -> Self {
        Self(elements)
    }
}

#[cube(builtin)]
impl<T: CubeType> SharedMemory<T> {
    /// Shared memory of a comptime length. Its values are unspecified until written.
    ///
    /// Each call that is inlined or unrolled has memory of its own.
    pub fn new(len: usize) -> Self {
        intrinsic!(|cx, args| allocate::<T>(cx, args, Storage::Shared))
    }

    /// As [`SharedMemory::new`], for values like this one: any lines have the width of its own.
    pub fn new_like(len: usize, value: T) -> Self {
        intrinsic!(|cx, args| {
            let width = line_width(&args[1]).map(|width| cx.ir.address(width as u64).into());
            let args = Vec::from_iter([args[0].clone()].into_iter().chain(width));
            allocate::<T>(cx, &args, Storage::Shared)
        })
    }
}

/// The width of the first line in a value.
fn line_width(value: &Value) -> Option<usize> {
    match value {
        Value::Node(Kind::Line, lanes) => Some(lanes.len()),
        Value::Node(_, parts) => parts.iter().find_map(line_width),
        _ => None,
    }
}

#[cube(builtin)]
impl<T: Element> SharedMemory<T> {
    /// As [`SharedMemory::new`], of `len` lines with a comptime width.
    pub fn new_lined(len: usize, line_size: usize) -> SharedMemory<Line<T>> {
        intrinsic!(|cx, args| allocate::<Line<T>>(cx, args, Storage::Shared))
    }
}

impl<T> Tensor<T> {
    /// Makes an argument for calling a `#[cube]` function on the host.
    ///
    /// # Panics
    ///
    /// If there is not one stride for each axis.
    pub fn from_parts(data: Vec<T>, shape: &[usize], strides: &[usize]) -> Self {
        assert!(
            shape.len() == strides.len(),
            "the shape {shape:?} does not match the strides {strides:?}"
        );
        Self { data, shape: shape.into(), strides: strides.into() }
    }
}

/// A reference to a field of the container behind a reference.
fn field(cx: &mut Lowerer, container: &Value, index: usize) -> Flow {
    let pointer = cx.dereference(container)?.step(Step::Field(index));
    Ok(cx.reference(&pointer))
}

#[cube(builtin)]
impl<T> Tensor<T> {
    fn sizes(&self) -> &[usize] {
        intrinsic!(|cx, args| field(cx, &args[0], 1), &self.shape)
    }

    fn steps(&self) -> &[usize] {
        intrinsic!(|cx, args| field(cx, &args[0], 2), &self.strides)
    }

    /// The number of axes, which is a comptime value.
    pub fn rank(&self) -> usize {
        self.sizes().len()
    }

    /// The number of elements along an axis.
    pub fn shape(&self, axis: usize) -> usize {
        self.sizes()[axis]
    }

    /// The distance in elements between neighbours along an axis.
    pub fn stride(&self, axis: usize) -> usize {
        self.steps()[axis]
    }
}

/// What indexes a [`Tensor`]: an array with a coordinate for each axis, or what indexes a slice.
#[diagnostic::on_unimplemented(
    message = "a tensor cannot be indexed by `{Self}`",
    note = "use a `usize`, a range of them, or an array of them with one for each axis"
)]
pub trait TensorIndex<T>: sealed::Locate<T> {}

impl<T, I: sealed::Locate<T>> TensorIndex<T> for I {}

mod sealed {
    pub trait Locate<T> {
        type Flat: core::slice::SliceIndex<[T]>;

        fn locate(self, tensor: &super::Tensor<T>) -> Self::Flat;
    }
}

macro_rules! flat_indices {
    ($($index:ty),*) => {$(
        impl<T> sealed::Locate<T> for $index {
            type Flat = Self;

            fn locate(self, _: &Tensor<T>) -> Self {
                self
            }
        }
    )*};
}

flat_indices! {
    usize, ops::Range<usize>, ops::RangeInclusive<usize>, ops::RangeFrom<usize>,
    ops::RangeTo<usize>, ops::RangeToInclusive<usize>, ops::RangeFull
}

impl<T: CubeType, const N: usize> sealed::Locate<T> for [usize; N] {
    type Flat = usize;

    #[track_caller]
    fn locate(self, tensor: &Tensor<T>) -> usize {
        let Tensor { data, shape, strides } = tensor;
        let is_inside = N == shape.len() && self.iter().zip(shape).all(|(at, size)| at < size);
        assert!(is_inside, "{self:?} is out of bounds for shape {shape:?}");
        let offset: usize = self.iter().zip(strides).map(|(at, stride)| at * stride).sum();
        let width = data.first().map_or(1, T::width_on_host);
        assert!(width == 1 || strides.last() == Some(&1), "{LINES_ACROSS}");
        offset / width
    }
}

impl<T, I: TensorIndex<T>> Index<I> for Tensor<T> {
    type Output = <I::Flat as SliceIndex<[T]>>::Output;

    #[track_caller]
    fn index(&self, index: I) -> &Self::Output {
        &self.data[index.locate(self)]
    }
}

impl<T, I: TensorIndex<T>> IndexMut<I> for Tensor<T> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut Self::Output {
        let index = index.locate(self);
        &mut self.data[index]
    }
}

macro_rules! containers {
    ($($name:ident $data:tt)*) => {$(
        impl<T> Deref for $name<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                &self.$data
            }
        }

        impl<T> DerefMut for $name<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                &mut self.$data
            }
        }

        impl<T: CubeType> CubeType for $name<T> {}

        #[cube(builtin)]
        impl<'a, T> IntoIterator for &'a $name<T> {
            type Item = &'a T;
            type IntoIter = core::slice::Iter<'a, T>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        #[cube(builtin)]
        impl<'a, T> IntoIterator for &'a mut $name<T> {
            type Item = &'a mut T;
            type IntoIter = core::slice::IterMut<'a, T>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter_mut()
            }
        }
    )*};
}

containers!(Array 0 SharedMemory 0 Tensor data);
