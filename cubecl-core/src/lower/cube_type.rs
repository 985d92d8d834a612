//! The types that a kernel can look inside.

use core::any::type_name;
use core::cmp::{Ordering, Reverse};
use core::marker::PhantomData;
use core::num::{FpCategory, Saturating, Wrapping};
use core::ops::{
    Bound, ControlFlow, Range, RangeBounds, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive,
};
use core::slice::GetDisjointMutError;

use crate::cube;
use crate::launch::Launch;
use crate::lower::probe::Dereferences;
use crate::lower::syntax::Shape;
use crate::lower::{Flow, Kind, Lowerer, Type, Value, shapes};

/// A type that kernels can hold: numbers, lines, tuples, arrays, `Option`, references, and the
/// structs and enums that have `#[cube]`, which is what implements it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}`",
    note = "put `#[cube]` on its definition, or mark the field or parameter `#[comptime]`"
)]
pub trait CubeType {
    /// The host's value as a constant of the kernel.
    #[doc(hidden)]
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        cx.refuse(format!("a `{}` cannot be a comptime value", type_name::<Self>()))
    }

    /// Adds what [`CubeType::to_kernel`] reads to a kernel's identity, as `Hash` may leave some out.
    #[doc(hidden)]
    fn distinguish<'a>(&'a self, _: &mut Launch<'a>) {}

    /// A constant of the kernel as the host's value.
    #[doc(hidden)]
    fn to_host(_: &Value, cx: &mut Lowerer) -> Flow<Self>
    where
        Self: Sized,
    {
        cx.refuse(format!("a `{}` cannot be used in `comptime!`", type_name::<Self>()))
    }

    /// The type, for laying it out in memory.
    #[doc(hidden)]
    fn describe(cx: &Lowerer, _in_buffer: bool) -> Flow<Type> {
        cx.refuse(format!("a `{}` cannot be in memory", type_name::<Self>()))
    }

    /// How many of a tensor's elements this is.
    #[doc(hidden)]
    fn width_on_host(&self) -> usize {
        1
    }
}

/// A struct or an enum that kernels can construct.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot construct a `{Self}`",
    note = "put `#[cube]` on its definition, or construct it inside `comptime!`"
)]
pub trait Shaped {
    /// Its variants and fields.
    const SHAPE: &'static Shape;

    /// The index of this value's variant.
    fn cube_variant(&self) -> usize {
        0
    }

    /// How it dereferences, if it does.
    fn cube_dereferences() -> Option<Dereferences> {
        None
    }
}

/// `if_true` or `if_false`, without branching. Both are evaluated.
#[cube(builtin)]
pub fn select<T>(condition: bool, if_true: T, if_false: T) -> T {
    intrinsic!(
        |cx, args| {
            let condition = cx.scalar(&args[0])?;
            match *args {
                [_, Value::Scalar(a), Value::Scalar(b)] => Ok(cx.ir.select(condition, a, b).into()),
                _ => cx.branch(
                    |cx, no| cx.exit_unless(condition, no),
                    |_| Ok(args[1].clone()),
                    |_| Ok(args[2].clone()),
                ),
            }
        },
        if condition { if_true } else { if_false }
    )
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($name: CubeType),*> CubeType for ($($name,)*) {
            fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
                Ok(Value::node(Kind::Tuple, vec![$(self.$index.to_kernel(cx)?),*]))
            }

            fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
                $(self.$index.distinguish(launch);)*
            }

            fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
                cx.require_parts(value)?;
                Ok(($($name::to_host(&value.parts()[$index], cx)?,)*))
            }

            fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
                let fields = vec![$((core::mem::offset_of!(Self, $index), $name::describe(cx, in_buffer)?)),*];
                Ok(Type::Node(Kind::Tuple, fields))
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl<T: CubeType> CubeType for [T] {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        cx.array_len(self.len())?;
        Ok(Value::node(
            Kind::Array,
            self.iter().map(|element| element.to_kernel(cx)).collect::<Flow<_>>()?,
        ))
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        launch.identify(self.len());
        self.iter().for_each(|element| element.distinguish(launch));
    }
}

pub(crate) fn array_to_host<T, const N: usize>(
    value: &Value,
    cx: &mut Lowerer,
    element: fn(&Value, &mut Lowerer) -> Flow<T>,
) -> Flow<[T; N]> {
    cx.require_parts(value)?;
    let elements: Vec<_> =
        value.parts().iter().map(|part| element(part, cx)).collect::<Flow<_>>()?;
    elements.try_into().or_else(|_| cx.refuse("this array has another length than its type"))
}

impl<T: CubeType, const N: usize> CubeType for [T; N] {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        self[..].to_kernel(cx)
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        self[..].distinguish(launch);
    }

    fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
        array_to_host(value, cx, T::to_host)
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        Ok(Type::Array(N, size_of::<T>(), Box::new(T::describe(cx, in_buffer)?)))
    }
}

impl<T: CubeType + ?Sized> CubeType for &T {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        cx.share_from_host(&|cx| T::to_kernel(self, cx))
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        T::distinguish(self, launch);
    }
}

impl<T: CubeType + ?Sized> CubeType for &mut T {}

impl<T: ?Sized> Shaped for PhantomData<T> {
    const SHAPE: &'static Shape = shapes::PHANTOM_DATA;
}

impl<T: ?Sized> CubeType for PhantomData<T> {
    fn to_kernel(&self, _: &mut Lowerer) -> Flow {
        Ok(Value::construct(Self::SHAPE, 0, Vec::new()))
    }

    fn to_host(_: &Value, _: &mut Lowerer) -> Flow<Self> {
        Ok(Self)
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        cx.describe_shape(Self::SHAPE, vec![Vec::new()], in_buffer)
    }
}

/// What `#[cube]` would generate for a type of std's.
macro_rules! shaped {
    ($($shape:ident: <$($param:ident),*> $ty:ty {
        $($index:literal $($path:ident)::+ { $($member:tt: $field:ident $field_ty:ident),* })*
    })*) => {$(
        impl<$($param),*> Shaped for $ty {
            const SHAPE: &'static Shape = shapes::$shape;

            fn cube_variant(&self) -> usize {
                match self {
                    $($($path)::+ { .. } => $index,)*
                }
            }
        }

        #[allow(unused_variables, unused_mut, clippy::init_numbered_fields)]
        impl<$($param: CubeType),*> CubeType for $ty {
            fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
                Ok(match self {
                    $($($path)::+ { $($member: $field),* } => {
                        Value::construct(Self::SHAPE, $index, vec![$($field.to_kernel(cx)?),*])
                    })*
                })
            }

            fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
                launch.identify(self.cube_variant());
                match self {
                    $($($path)::+ { $($member: $field),* } => { $($field.distinguish(launch);)* })*
                }
            }

            fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
                let (variant, fields) = cx.known_variant(value)?;
                match (variant, &fields[..]) {
                    $(($index, [$($field),*]) => Ok($($path)::+ { $($member: $field_ty::to_host($field, cx)?),* }),)*
                    _ => cx.refuse("this value has other fields than its type"),
                }
            }

            fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
                let variants = vec![$(vec![$((0, $field_ty::describe(cx, in_buffer)?)),*]),*];
                cx.describe_shape(Self::SHAPE, variants, in_buffer)
            }
        }
    )*};
}

shaped! {
    BOUND: <T> Bound<T> { 0 Bound::Included { 0: value T } 1 Bound::Excluded { 0: value T } 2 Bound::Unbounded {} }
    RANGE_FROM: <T> RangeFrom<T> { 0 RangeFrom { start: start T } }
    RANGE_TO: <T> RangeTo<T> { 0 RangeTo { end: end T } }
    RANGE_TO_INCLUSIVE: <T> RangeToInclusive<T> { 0 RangeToInclusive { end: end T } }
    OPTION: <T> Option<T> { 0 None {} 1 Some { 0: value T } }
    RESULT: <T, E> Result<T, E> { 0 Ok { 0: value T } 1 Err { 0: error E } }
    ORDERING: <> Ordering { 0 Ordering::Less {} 1 Ordering::Equal {} 2 Ordering::Greater {} }
    CONTROL_FLOW: <B, C> ControlFlow<B, C> {
        0 ControlFlow::Continue { 0: value C } 1 ControlFlow::Break { 0: value B }
    }
    FP_CATEGORY: <> FpCategory {
        0 FpCategory::Nan {} 1 FpCategory::Infinite {} 2 FpCategory::Zero {}
        3 FpCategory::Subnormal {} 4 FpCategory::Normal {}
    }
    GET_DISJOINT_MUT_ERROR: <> GetDisjointMutError {
        0 GetDisjointMutError::IndexOutOfBounds {} 1 GetDisjointMutError::OverlappingIndices {}
    }
    REVERSE: <T> Reverse<T> { 0 Reverse { 0: value T } }
    WRAPPING: <T> Wrapping<T> { 0 Wrapping { 0: value T } }
    SATURATING: <T> Saturating<T> { 0 Saturating { 0: value T } }
    RANGE: <T> Range<T> { 0 Range { start: start T, end: end T } }
}

/// Its end is excluded once it has been iterated to there.
fn is_exhausted<T>(range: &RangeInclusive<T>) -> bool {
    matches!(range.end_bound(), Bound::Excluded(_))
}

impl<T: CubeType> CubeType for RangeInclusive<T> {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        let fields =
            vec![self.start().to_kernel(cx)?, self.end().to_kernel(cx)?, is_exhausted(self).into()];
        Ok(Value::construct(shapes::RANGE_INCLUSIVE, 0, fields))
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        self.start().distinguish(launch);
        self.end().distinguish(launch);
        launch.identify(is_exhausted(self));
    }

    fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
        match <(T, T, bool)>::to_host(value, cx)? {
            (start, end, false) => Ok(start..=end),
            _ => {
                cx.refuse("a range that has been iterated to its end cannot be used in `comptime!`")
            }
        }
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        let fields = [
            T::describe(cx, in_buffer)?,
            T::describe(cx, in_buffer)?,
            bool::describe(cx, in_buffer)?,
        ];
        cx.describe_shape(
            shapes::RANGE_INCLUSIVE,
            vec![fields.map(|field| (0, field)).into()],
            in_buffer,
        )
    }
}
