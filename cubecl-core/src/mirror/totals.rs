//! `Sum` and `Product`.

use core::iter;

use super::Iterator;
use super::folding::Folding;
use super::functions::make;
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Kind, Lowerer, Type, Value};
use crate::mirror::element::{Builtin, Scalar};
use crate::{Lanes, cube};

/// The scalar or the line without a width that a sum or a product starts from.
#[cube(mirror)]
fn start<S: Lanes>(value: f32) -> S {
    intrinsic!(|cx, args| {
        let value = cx.convert(&args[0], <S::Lane as Scalar>::TYPE)?;
        let is_line = matches!(S::describe(cx, false)?, Type::Line(_));
        Ok(if is_line { Value::node(Kind::Broadcast, vec![value]) } else { value })
    })
}

fn combine<S: Builtin>(cx: &mut Lowerer, args: &[Value]) -> Flow {
    let op = if cx.known(&args[0], "this")?.bits() != 0 { Operator::Mul } else { Operator::Add };
    cx.operator(op, S::IS_ADDRESS, &args[1..])
}

/// `total * item` or `total + item`, which `Product` or `Sum` has shown to make sense.
#[cube(mirror)]
fn accumulate<S: Builtin, T>(multiply: bool, total: S, item: T) -> S {
    intrinsic!(combine::<S>)
}

/// Whether `S` is a narrow float, whose totals the host keeps in `f32` and rounds once.
#[cube(mirror)]
fn is_narrow<S: Lanes>() -> bool {
    intrinsic!(|cx, _| {
        let ty = S::describe(cx, false)?;
        Ok(matches!(ty, Type::Scalar(ty) if ty.is_float() && ty.size() < 4).into())
    })
}

/// A number, or the one behind a reference, as a scalar of another type.
#[cube(mirror)]
fn convert<T, S: Lanes>(number: T) -> S {
    intrinsic!(|cx, args| {
        let (number, ty) = (cx.scalar(&args[0])?, cx.dtype(<S::Lane as Scalar>::TYPE)?);
        Ok(cx.ir.cast(number, ty).into())
    })
}

macro_rules! totals {
    ($($name:ident $method:ident $start:literal $multiplies:literal $message:literal;)*) => {$(
        #[cube(mirror)]
        #[diagnostic::on_unimplemented(message = $message, note = "put `#[cube]` on the impl")]
        pub trait $name<A = Self>: iter::$name<A> {
            fn $method<I: iter::Iterator<Item = A> + Iterator>(items: I) -> Self;
        }

        totals!($name $method $start $multiplies for S, &'a S);

        /// The total of the items before the first `Err`, which is then the result instead.
        #[cube(mirror)]
        impl<S: $name<U>, U, E> $name<Result<U, E>> for Result<S, E> {
            fn $method<I: iter::Iterator<Item = Result<U, E>> + Iterator>(items: I) -> Self {
                let mut failure = None;
                let values = make::<Folding<I>, _>((items,))
                    .map_while(|item| item.map_err(|error| failure = Some(error)).ok());
                let total = <S as $name<U>>::$method(values);
                failure.map_or(Ok(total), Err)
            }
        }

        #[cube(mirror)]
        impl<S: $name<U>, U> $name<Option<U>> for Option<S> {
            fn $method<I: iter::Iterator<Item = Option<U>> + Iterator>(items: I) -> Self {
                let results = items.map(|item| item.ok_or(()));
                <Result<S, ()> as $name<Result<U, ()>>>::$method(results).ok()
            }
        }
    )*};
    // No user can implement std's trait for these items, so the built-in code replaces nothing.
    ($name:ident $method:ident $start:literal $multiplies:literal for $($item:ty),*) => {$(
        #[cube(mirror)]
        #[diagnostic::do_not_recommend]
        impl<'a, S: iter::$name<$item> + Lanes + Builtin> $name<$item> for S {
            fn $method<I: iter::Iterator<Item = $item> + Iterator>(items: I) -> Self {
                if is_narrow::<S>() {
                    let step = |total: f32, item: $item| {
                        accumulate($multiplies, total, convert::<$item, f32>(item))
                    };
                    return convert::<f32, S>(items.fold(start::<f32>($start), step));
                }
                items.fold(start($start), |total, item| accumulate($multiplies, total, item))
            }
        }
    )*};
}

totals! {
    Sum sum -0.0 false "a kernel cannot sum `{A}` to a `{Self}`";
    Product product 1.0 true "a kernel cannot multiply `{A}` to a `{Self}`";
}
