//! Another crate's struct of numbers, which a kernel holds as if it had `#[cube]`.

#![cfg_attr(not(feature = "glam"), allow(dead_code))]

use core::iter;

use super::Iterator;
use super::element::Builtin;
use crate::lower::cube_type::Shaped;
use crate::lower::probe::Args;
use crate::lower::syntax::{Operator, Shape, Variant};
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::{CubeType, cube};

/// A struct whose fields all have one type.
pub trait Record: Builtin + Shaped + CubeType + Copy {
    type Part: CubeType + Copy + 'static;
}

/// How `{:?}` shows a struct on the host.
pub(super) enum Shown {
    AsStruct,
    AsTuple,
    /// In a way that kernels do not have.
    Otherwise,
}

pub(super) const fn shape(name: &'static str, variant: &'static [Variant], shown: Shown) -> Shape {
    Shape {
        name,
        is_enum: false,
        is_tuple_struct: matches!(shown, Shown::AsTuple),
        is_packed: false,
        dereferences: || None,
        variants: variant,
        derives_debug: !matches!(shown, Shown::Otherwise),
    }
}

/// What `#[cube(launch)]` and the derives would generate. Each field has an expression that borrows
/// it from `$this`, and in memory the fields follow each other without gaps.
macro_rules! record {
    (
        [$($generics:tt)*] $module:ident::$name:ident $(<$param:ident>)?, $shown:ident, $operator:expr,
        |$this:ident| { $($field:ident: $ty:ty = $borrow:expr),* } => $new:expr
    ) => {
        const _: () = {
            use $crate::launch::{Argument, Launch};
            use $crate::lower::cube_type::Shaped;
            use $crate::lower::syntax::{Shape, Variant};
            use $crate::lower::{Flow, Lowerer, Type, Value, support};
            use $crate::mirror::element::{Builtin, Overload};
            use $crate::mirror::{self, record};
            use $crate::{CubeType, cube};

            impl<$($generics)*> Shaped for $name $(<$param>)? {
                const SHAPE: &'static Shape = &record::shape(
                    concat!(stringify!($module), "::", stringify!($name)),
                    &[Variant { name: stringify!($name), fields: &[$(stringify!($field)),*], discriminant: 0 }],
                    record::Shown::$shown,
                );
            }

            impl<$($generics)*> Builtin for $name $(<$param>)? {
                const OVERLOAD: Option<Overload> = Some($operator);
            }

            impl<$($generics)*> CubeType for $name $(<$param>)? {
                #[inline]
                fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
                    let $this = self;
                    Ok(Value::construct(Self::SHAPE, 0, vec![$(<$ty>::to_kernel($borrow, cx)?),*]))
                }

                #[inline]
                fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
                    let $this = self;
                    $(<$ty>::distinguish($borrow, launch);)*
                }

                #[inline]
                fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
                    let [$($field),*] = &record::fields(cx, value)?[..] else {
                        return cx.refuse("this value has other fields than its type");
                    };
                    $(let $field = <$ty>::to_host($field, cx)?;)*
                    Ok($new)
                }

                #[inline]
                fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
                    let fields = vec![$((size_of::<$ty>(), <$ty>::describe(cx, in_buffer)?)),*];
                    cx.describe_shape(Self::SHAPE, vec![record::sizes_to_offsets(fields)], in_buffer)
                }
            }

            impl<M, $($generics)*> Argument<Self, M> for $name $(<$param>)? {
                fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                    let $this = self;
                    $(<$ty as Argument<$ty>>::bind($borrow, name, launch);)*
                }

                fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                    let $this = self;
                    let fields = vec![$(<$ty as Argument<$ty>>::declare($borrow, name, cx)?),*];
                    Ok(Value::construct(Self::SHAPE, 0, fields))
                }
            }

            impl<M, $($generics)*> Argument<&$name $(<$param>)?, M> for &$name $(<$param>)? {
                fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                    Argument::<$name $(<$param>)?>::bind(*self, name, launch);
                }

                fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                    let value = Argument::<$name $(<$param>)?>::declare(*self, name, cx)?;
                    Ok(cx.borrow_value(value))
                }
            }

            #[cube(mirror)]
            impl<$($generics)*> mirror::Clone for $name $(<$param>)? {
                const CUBE_COPIES: bool = true;

                fn clone(&self) -> Self {
                    intrinsic!(support::copy)
                }
            }

            #[cube(mirror)]
            impl<$($generics)*> mirror::Default for $name $(<$param>)? {
                fn default() -> Self {
                    intrinsic!(support::default_of::<Self>)
                }
            }

            #[cube(mirror)]
            impl<$($generics)*> mirror::PartialEq for $name $(<$param>)? {
                fn eq(&self, other: &Self) -> bool {
                    intrinsic!(record::equal)
                }
            }
        };
    };
}

/// `Sum` and `Product`, of values or of references, given what they start from.
macro_rules! totals {
    ([$($generics:tt)*] $ty:ty, $zero:expr, $one:expr) => {
        totals!(@one [$($generics)*] $ty, Sum sum false $zero);
        totals!(@one [$($generics)*] $ty, Product product true $one);
    };
    (@one [$($generics:tt)*] $ty:ty, $name:ident $method:ident $multiplies:literal $start:expr) => {
        #[$crate::cube(mirror)]
        #[diagnostic::do_not_recommend]
        impl<A: $crate::mirror::element::Builtin, $($generics)*> $crate::mirror::$name<A> for $ty
        where
            Self: core::iter::$name<A>,
        {
            fn $method<I: core::iter::Iterator<Item = A> + $crate::mirror::Iterator>(items: I) -> Self {
                intrinsic!(|cx, args| $crate::mirror::record::total::<Self, I>(cx, args, $start, $multiplies))
            }
        }
    };
}

pub(super) use {record, totals};

pub(super) fn sizes_to_offsets<T>(mut fields: Vec<(usize, T)>) -> Vec<(usize, T)> {
    let mut end = 0;
    for (size, _) in &mut fields {
        end += core::mem::replace(size, end);
    }
    fields
}

/// The fields of a struct, which may be behind references.
pub(super) fn fields(cx: &mut Lowerer, value: &Value) -> Flow<Vec<Value>> {
    let value = cx.peel(value.clone())?;
    cx.require_parts(&value)?;
    match value.kind() {
        Some(_) => Ok(value.parts().to_vec()),
        None => cx.unfit(&value, "a struct is needed here"),
    }
}

/// The values behind any references.
pub(super) fn peeled(cx: &mut Lowerer, values: &[Value]) -> Flow<Vec<Value>> {
    values.iter().map(|value| cx.peel(value.clone())).collect()
}

/// All the scalars in some values, in order.
pub(super) fn scalars(cx: &mut Lowerer, values: &[Value]) -> Flow<Vec<Value>> {
    let mut all = Vec::new();
    for value in peeled(cx, values)? {
        match value.kind() {
            Some(_) => all.extend(scalars(cx, value.parts())?),
            None => all.push(cx.scalar(&value)?.into()),
        }
    }
    Ok(all)
}

/// A value with the form and the scalar types of `like`, from the first of these scalars.
pub(super) fn refill(
    cx: &mut Lowerer,
    like: &Value,
    scalars: &mut std::vec::IntoIter<Value>,
) -> Flow {
    if let Some(kind) = like.kind() {
        let parts = like.parts().iter().map(|part| refill(cx, part, scalars));
        return Ok(Value::node(kind.clone(), parts.collect::<Flow<_>>()?));
    }
    let like = cx.scalar(like)?;
    match scalars.next() {
        Some(scalar) => cx.cast(&scalar, cx.ir.type_of(like)),
        None => cx.refuse("this value has fewer fields than its type"),
    }
}

pub(super) fn zeroed<T: CubeType>(cx: &Lowerer) -> Flow {
    Ok(Value::zeroed(&T::describe(cx, false)?, 0))
}

/// Makes a `T` of the first scalars in the arguments, each converted as by `as`.
pub(super) fn pack<T: CubeType>(cx: &mut Lowerer, args: &[Value]) -> Flow {
    let (like, scalars) = (zeroed::<T>(cx)?, scalars(cx, args)?);
    refill(cx, &like, &mut scalars.into_iter())
}

/// An operator on each field. A scalar operand is used for all of them.
pub(super) fn fieldwise(cx: &mut Lowerer, op: Operator, args: &[Value]) -> Flow {
    let args = peeled(cx, args)?;
    let Some((Some(kind), len)) =
        args.iter().find(|arg| arg.kind().is_some()).map(|arg| (arg.kind(), arg.parts().len()))
    else {
        return cx.operator(op, false, &args);
    };
    let parts = (0..len).map(|index| {
        let operands = args.iter().map(|arg| arg.parts().get(index).unwrap_or(arg).clone());
        fieldwise(cx, op, &Vec::from_iter(operands))
    });
    Ok(Value::node(kind.clone(), parts.collect::<Flow<_>>()?))
}

pub(super) fn equal(cx: &mut Lowerer, args: &[Value]) -> Flow {
    let verdicts = fieldwise(cx, Operator::Eq, args)?;
    let verdicts = scalars(cx, &[verdicts])?;
    verdicts
        .into_iter()
        .try_fold(true.into(), |all, verdict| cx.operator(Operator::BitAnd, false, &[all, verdict]))
}

pub(super) fn total<T: Builtin + CubeType, I: iter::Iterator + Iterator>(
    cx: &mut Lowerer,
    args: &[Value],
    start: T,
    multiplies: bool,
) -> Flow {
    let args = vec![args[0].clone(), start.to_kernel(cx)?, multiplies.into()];
    fold::cube_lowering::<T, I>(cx, Args::new(args))
}

#[cube(mirror)]
fn fold<T: Builtin, I: iter::Iterator + Iterator>(items: I, start: T, multiplies: bool) -> T {
    items.fold(start, |total, item| accumulate(multiplies, total, item))
}

#[cube(mirror)]
fn accumulate<T: Builtin, A>(multiplies: bool, total: T, item: A) -> T {
    intrinsic!(|cx, args| {
        let op = if args[0] == true.into() { Operator::Mul } else { Operator::Add };
        T::OVERLOAD.unwrap_or(fieldwise)(cx, op, &args[1..])
    })
}

/// See [`pack`].
#[cube(mirror)]
pub(super) fn convert<T: CubeType>(value: impl Sized) -> T {
    intrinsic!(pack::<T>)
}

fn field_count<T: Shaped>() -> usize {
    T::SHAPE.variants[0].fields.len()
}

#[cube(mirror)]
pub(super) fn count<T: Record>() -> usize {
    intrinsic!(|cx, _| Ok(cx.ir.address(field_count::<T>() as u64).into()))
}

/// A copy of the fields.
#[cube(mirror)]
pub(super) fn parts<T: Record>(record: T) -> &'static [T::Part] {
    intrinsic!(|cx, args| {
        let array = Value::node(Kind::Array, fields(cx, &args[0])?);
        let array = cx.borrow_value(array);
        let slice = cx.slice_of(&array)?;
        Ok(cx.reference(&slice))
    })
}

/// The record whose fields a function gives, by their indices.
#[cube(mirror)]
pub(super) fn build<T: Record>(part: impl FnMut(usize) -> T::Part) -> T {
    intrinsic!(|cx, args| {
        let indices = (0..field_count::<T>() as u64).map(|index| vec![cx.ir.address(index).into()]);
        let calls = indices.collect();
        Ok(Value::construct(T::SHAPE, 0, cx.call_each(&args[0], calls)?))
    })
}

/// Calls the last argument on each field of the others.
fn each(cx: &mut Lowerer, shape: &'static Shape, args: &[Value]) -> Flow {
    let (records, function) = args.split_at(args.len() - 1);
    let mut calls = vec![Vec::new(); shape.variants[0].fields.len()];
    for record in records {
        calls.iter_mut().zip(fields(cx, record)?).for_each(|(call, field)| call.push(field));
    }
    Ok(Value::construct(shape, 0, cx.call_each(&function[0], calls)?))
}

#[cube(mirror)]
pub(super) fn map<A: Record, R: Record>(a: A, function: impl FnMut(A::Part) -> R::Part) -> R {
    intrinsic!(|cx, args| each(cx, R::SHAPE, args))
}

#[cube(mirror)]
pub(super) fn zip<A: Record, B: Record, R: Record>(
    a: A,
    b: B,
    function: impl FnMut(A::Part, B::Part) -> R::Part,
) -> R {
    intrinsic!(|cx, args| each(cx, R::SHAPE, args))
}

/// Combines the fields from the first to the last.
#[cube(mirror)]
pub(super) fn reduce<T: Record>(
    record: T,
    combine: impl Fn(T::Part, T::Part) -> T::Part,
) -> T::Part {
    let mut total = parts(record)[0];
    #[unroll]
    for index in 1..count::<T>() {
        total = combine(total, parts(record)[index]);
    }
    total
}
