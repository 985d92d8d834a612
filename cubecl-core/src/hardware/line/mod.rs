//! Short vectors.

mod math;
mod operators;

use core::fmt;
use core::ops::{Index, IndexMut};

use cubecl_ir::{Binary, Constant, DType};

use crate::launch::Launch;
use crate::lower::{Flow, Kind, Lowerer, NO_WIDTH, Type, Value};
use crate::mirror::element::{self, Accepts, Builtin};
use crate::{CubeType, Element, cube, select};

const MAX_SIZE: usize = 16;

/// A vector of 1 to 16 lanes, whose width is chosen at launch. It is loaded and stored with as few
/// instructions as the device allows.
///
/// Operators and math work on each lane, between lines of one width or between a line and a
/// scalar. `==` compares all lanes; [`Line::equal`] and its kin give a line of `bool`.
///
/// ```
/// # extern crate cubecl_core as cubecl;
/// use cubecl::prelude::*;
///
/// #[cube]
/// fn leaky_relu<F: Float>(x: Line<F>) -> Line<F> {
///     select_many(x.greater_than(0.0), x, x * 0.25)
/// }
///
/// assert_eq!(leaky_relu(Line::from([-4.0f32, 2.0])), Line::from([-1.0, 2.0]));
/// ```
#[derive(Clone, Copy)]
pub struct Line<T> {
    /// A line without a width has its value in every lane.
    lanes: [T; MAX_SIZE],
    size: Option<usize>,
}

/// A scalar, or a line of scalars.
pub trait Lanes: CubeType + Copy + sealed::Sealed {
    /// The type of each lane.
    type Lane: Element;
}

mod sealed {
    pub trait Sealed {}
}

impl<T: Element> sealed::Sealed for T {}

impl<T: Element> sealed::Sealed for Line<T> {}

impl<T: Element> sealed::Sealed for [Line<T>] {}

impl<T: Element> Lanes for T {
    type Lane = T;
}

impl<T: Element> Lanes for Line<T> {
    type Lane = T;
}

/// What a method of `Line<T>` takes: such a line, or a scalar or a literal for every lane.
#[cube(builtin)]
#[diagnostic::on_unimplemented(message = "a line of `{T}` cannot be combined with a `{Self}`")]
pub trait IntoLine<T: Element>: Lanes {
    /// The line itself, or [`Line::new`] of the scalar.
    fn into_line(self) -> Line<T>;
}

#[cube(builtin)]
impl<T: Element> IntoLine<T> for Line<T> {
    fn into_line(self) -> Self {
        intrinsic!(|_, args| Ok(args[0].clone()), self)
    }
}

#[cube(builtin)]
impl<T: Element + Accepts<S>, S: Element> IntoLine<T> for S {
    fn into_line(self) -> Line<T> {
        Line::new(T::cast_from(self))
    }
}

impl<T: Element> Line<T> {
    /// The host's way to make a line. Lanes past the width repeat the first.
    #[track_caller]
    fn build(size: Option<usize>, mut lane: impl FnMut(usize) -> T) -> Self {
        let count = size.unwrap_or(1);
        assert!((1..=MAX_SIZE).contains(&count), "a line has 1 to {MAX_SIZE} lanes, not {count}");
        let mut lanes = [lane(0); MAX_SIZE];
        (1..count).for_each(|index| lanes[index] = lane(index));
        Self { lanes, size }
    }

    #[track_caller]
    fn common_size<U>(&self, other: &Line<U>) -> Option<usize> {
        if let (Some(own), Some(other)) = (self.size, other.size) {
            assert!(own == other, "a line of {own} cannot be combined with a line of {other}");
        }
        self.size.or(other.size)
    }

    #[track_caller]
    fn lanes(&self) -> &[T] {
        &self.lanes[..self.size.expect(NO_WIDTH)]
    }
}

#[cube(builtin)]
impl<T: Element> Line<T> {
    /// The most lanes that a line has.
    pub const MAX_SIZE: usize = MAX_SIZE;

    /// A line with this value in every lane, which takes the width of what it is combined with.
    /// Asking for its size or its lanes before that is an error.
    pub fn new(value: T) -> Self {
        intrinsic!(
            |_, args| Ok(Value::node(Kind::Broadcast, args.to_vec())),
            Self::build(None, |_| value)
        )
    }

    /// A line of `size` lanes, a comptime number, with this value in each.
    pub fn splat(value: T, size: usize) -> Self {
        Self::from_fn(size, |_| value)
    }

    /// A line of `size` lanes, a comptime number, each made from its index.
    pub fn from_fn(size: usize, lane: impl FnMut(usize) -> T) -> Self {
        intrinsic!(
            |cx, args| {
                let size = cx.known_size(&args[0], "the width of this line")?;
                cx.check_width(size)?;
                let indices =
                    (0..size as u64).map(|index| vec![cx.ir.address(index).into()]).collect();
                Ok(Value::node(Kind::Line, cx.call_each(&args[1], indices)?))
            },
            Self::build(Some(size), lane)
        )
    }

    /// The lanes as an array, whose length must be the width.
    pub fn to_array<const N: usize>(self) -> [T; N] {
        intrinsic!(
            |cx, args| match (args[0].kind(), args[0].parts()) {
                (Some(Kind::Broadcast), [lane]) =>
                    Ok(Value::node(Kind::Array, vec![lane.clone(); N])),
                (_, lanes) if lanes.len() == N => Ok(Value::node(Kind::Array, lanes.to_vec())),
                (_, lanes) =>
                    cx.refuse(format!("a line of {} is not an array of {N}", lanes.len())),
            },
            {
                let size = self.size.unwrap_or(N);
                assert!(size == N, "a line of {size} is not an array of {N}");
                core::array::from_fn(|index| self.lanes[index % MAX_SIZE])
            }
        )
    }

    /// The number of lanes, which is a comptime value.
    pub fn size(&self) -> usize {
        intrinsic!(
            |cx, args| {
                let line = cx.slice_of(&args[0])?;
                cx.len(&line).map(Value::from)
            },
            self.lanes().len()
        )
    }

    /// The lanes.
    pub fn as_slice(&self) -> &[T] {
        intrinsic!(|cx, args| cx.slice_of(&args[0]).map(|lanes| cx.reference(&lanes)), self.lanes())
    }

    /// An iterator over the lanes.
    pub fn iter(&self) -> core::slice::Iter<'_, T> {
        self.as_slice().iter()
    }

    /// Applies a function to each lane.
    pub fn map<U: Element>(self, mut function: impl FnMut(T) -> U) -> Line<U> {
        intrinsic!(
            |cx, args| cx.map_lanes(&args[..1], &args[1]),
            Line::build(self.size, |index| function(self.lanes[index]))
        )
    }

    /// Applies a function to each pair of lanes.
    pub fn zip_map<U: Element, R: Element>(
        self,
        other: Line<U>,
        mut function: impl FnMut(T, U) -> R,
    ) -> Line<R> {
        intrinsic!(
            |cx, args| cx.map_lanes(&args[..2], &args[2]),
            Line::build(self.common_size(&other), |index| function(
                self.lanes[index],
                other.lanes[index]
            ))
        )
    }

    /// Combines the lanes, from the first to the last.
    pub fn reduce(self, mut combine: impl FnMut(T, T) -> T) -> T {
        let mut result = self[0];
        #[unroll]
        for lane in 1..self.size() {
            result = combine(result, self[lane]);
        }
        result
    }

    /// Converts each lane as `as` does.
    pub fn cast_from<S: Element>(line: Line<S>) -> Self {
        line.cast()
    }

    /// Converts each lane as `as` does.
    pub fn cast<U: Element>(self) -> Line<U> {
        intrinsic!(|cx, args| cx.cast(&args[0], cx.dtype(U::TYPE)?), self.map(U::cast_from))
    }

    /// The same bytes, in little-endian order, as lanes of another type. Neither type is `bool`.
    pub fn reinterpret<U: Element>(self) -> Line<U> {
        intrinsic!(|cx, args| reinterpret(cx, &args[0], cx.dtype(U::TYPE)?), {
            let bytes =
                |lane: &T| lane.to_constant().bits().to_le_bytes().into_iter().take(size_of::<T>());
            let bytes: Vec<_> = self.lanes().iter().flat_map(bytes).collect();
            assert!(
                bytes.len().is_multiple_of(size_of::<U>()),
                "{} bytes are no whole lanes",
                bytes.len()
            );
            Line::build(Some(bytes.len() / size_of::<U>()), |index| {
                let lane = bytes[index * size_of::<U>()..][..size_of::<U>()].iter();
                let bits = lane.rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                U::from_constant(Constant::from_bits(U::default().to_constant().ty(), bits))
            })
        })
    }
}

pub(crate) fn reinterpret(cx: &mut Lowerer, line: &Value, to: DType) -> Flow {
    let lanes = match line.kind() {
        Some(Kind::Broadcast) => return cx.refuse(NO_WIDTH),
        _ => line.parts().iter().map(|lane| cx.scalar(lane)).collect::<Flow<Vec<_>>>()?,
    };
    let from = cx.ir.type_of(lanes[0]);
    let bytes = lanes.len() * from.size();
    if from == DType::Bool || to == DType::Bool || !bytes.is_multiple_of(to.size()) {
        return cx.refuse(format!("a line of {} `{from}` cannot be read as `{to}`", lanes.len()));
    }
    cx.check_width(bytes / to.size())?;
    let piece = from.size().min(to.size());
    let lanes = (0..bytes).step_by(to.size()).map(|start| {
        let mut bits = Constant::from_bits(to.to_unsigned(), 0).into();
        for byte in (start..start + to.size()).step_by(piece) {
            let source = cx.ir.bitcast(lanes[byte / from.size()], from.to_unsigned());
            let source =
                cx.ir.binary(Binary::Shr, source, ((byte % from.size()) as u32 * 8).into());
            let source = cx.ir.cast(source, to.to_unsigned());
            let source = cx.ir.binary(Binary::Shl, source, ((byte - start) as u32 * 8).into());
            bits = cx.ir.binary(Binary::Or, bits, source);
        }
        cx.ir.bitcast(bits, to)
    });
    Ok(Value::line(lanes))
}

/// Each lane from `if_true` or from `if_false`.
#[cube(builtin)]
pub fn select_many<T: Element>(
    condition: Line<bool>,
    if_true: impl IntoLine<T>,
    if_false: impl IntoLine<T>,
) -> Line<T> {
    select_lanes(condition, if_true.into_line(), if_false.into_line())
}

#[cube(builtin)]
fn select_lanes<T: Element>(condition: Line<bool>, if_true: Line<T>, if_false: Line<T>) -> Line<T> {
    intrinsic!(|cx, args| cx.lanewise(args, |cx, x| Ok(cx.ir.select(x[0], x[1], x[2]))), {
        let size = condition.common_size(&if_true.zip_map(if_false, |lane, _| lane));
        Line::build(size, |lane| {
            select(condition.lanes[lane], if_true.lanes[lane], if_false.lanes[lane])
        })
    })
}

/// Slices of lines, and what dereferences to them.
#[cube(builtin)]
pub trait LineSlice: sealed::Sealed {
    /// The width of the lines, which is a comptime value.
    fn line_size(&self) -> usize;
}

#[cube(builtin)]
impl<T: Element> LineSlice for [Line<T>] {
    fn line_size(&self) -> usize {
        intrinsic!(
            |cx, args| {
                let slice = cx.slice_of(&args[0])?;
                let first = cx.element(&slice, cx.ir.address(0));
                let line = cx.slice(first)?;
                cx.len(&line).map(Value::from)
            },
            self.first().map_or(1, Line::size)
        )
    }
}

#[cube(builtin)]
impl<T: Element, const N: usize> From<[T; N]> for Line<T> {
    fn from(lanes: [T; N]) -> Self {
        Self::from_fn(N, |index| lanes[index])
    }
}

#[cube(builtin)]
impl<T: Element> Default for Line<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Element> Index<usize> for Line<T> {
    type Output = T;

    #[track_caller]
    fn index(&self, lane: usize) -> &T {
        &self.lanes()[lane]
    }
}

impl<T: Element> IndexMut<usize> for Line<T> {
    #[track_caller]
    fn index_mut(&mut self, lane: usize) -> &mut T {
        &mut self.lanes[..self.size.expect(NO_WIDTH)][lane]
    }
}

impl<T: Element> fmt::Debug for Line<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.size {
            Some(_) => fmt::Debug::fmt(self.lanes(), f),
            None => fmt::Debug::fmt(&self.lanes[0], f),
        }
    }
}

impl<T: Element> Builtin for Line<T> {}

impl<T: Element> CubeType for Line<T> {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        let lanes = self.lanes[..self.size.unwrap_or(1)].iter().map(|lane| lane.to_kernel(cx));
        Ok(Value::node(
            self.size.map_or(Kind::Broadcast, |_| Kind::Line),
            lanes.collect::<Flow<_>>()?,
        ))
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        launch.identify(self.size);
        self.lanes[..self.size.unwrap_or(1)].distinguish(launch);
    }

    fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
        cx.require_parts(value)?;
        let lanes: Vec<_> =
            value.parts().iter().map(|lane| T::to_host(lane, cx)).collect::<Flow<_>>()?;
        Ok(Self::build((value.kind() == Some(&Kind::Line)).then_some(lanes.len()), |index| {
            lanes[index]
        }))
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        element::describe::<T>(cx, in_buffer).map(Type::Line)
    }

    fn width_on_host(&self) -> usize {
        self.size.unwrap_or(1)
    }
}
