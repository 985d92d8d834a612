//! Other crates' types, as users describe them with `#[cube(foreign)]`.
//!
//! The orphan rule keeps users from implementing our traits for such a type. Each trait here has a
//! `Tag` parameter, for which they give a type of their own, and which rustc infers. A probe asks
//! these traits where ours do not hold. Generic code cannot, as its bounds name ours.

use core::any::type_name;

use super::{Args, Params, Probe, Site, target};
use crate::CubeType;
use crate::launch::Launch;
use crate::lower::syntax::Shape;
use crate::lower::{Flow, Kind, Lowerer, Type, Value};

/// Declares a trait with the hidden methods of `CubeType`.
macro_rules! like_cube_type {
    ($(#[$attribute:meta])* $name:ident<$($param:ident),*>) => {
        $(#[$attribute])*
        pub trait $name<$($param),*> {
            fn to_kernel(&self, cx: &mut Lowerer) -> Flow;

            fn distinguish<'a>(&'a self, launch: &mut Launch<'a>);

            fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self>
            where
                Self: Sized;

            fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type>;
        }
    };
}

like_cube_type!(Foreign<Tag>);

like_cube_type! {
    /// What a `#[cube]` type can have as a field.
    #[diagnostic::on_unimplemented(
        message = "a kernel cannot hold a `{Self}`",
        note = "put `#[cube]` on its definition, or mark the field or parameter `#[comptime]`"
    )]
    Field<Origin, Tag>
}

pub struct Own;
pub struct Described;

macro_rules! forward {
    ($source:path) => {
        fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
            <T as $source>::to_kernel(self, cx)
        }

        fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
            <T as $source>::distinguish(self, launch);
        }

        fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
            <T as $source>::to_host(value, cx)
        }

        fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
            <T as $source>::describe(cx, in_buffer)
        }
    };
}

#[diagnostic::do_not_recommend]
impl<T: CubeType> Field<Own, ()> for T {
    forward!(CubeType);
}

#[diagnostic::do_not_recommend]
impl<T: Foreign<Tag>, Tag> Field<Described, Tag> for T {
    forward!(Foreign<Tag>);
}

impl<T: Foreign<Tag>, Tag, const N: usize> Foreign<Tag> for [T; N] {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        cx.array_len(N)?;
        Ok(Value::node(Kind::Array, self.iter().map(|it| it.to_kernel(cx)).collect::<Flow<_>>()?))
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        self.iter().for_each(|element| element.distinguish(launch));
    }

    fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
        crate::lower::cube_type::array_to_host(value, cx, T::to_host)
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        Ok(Type::Array(N, size_of::<T>(), Box::new(T::describe(cx, in_buffer)?)))
    }
}

/// Method resolution tries this between `Transparent` and `Opaque`.
pub trait ForeignValue<A, Tag> {
    fn to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow;
    fn to_host(&self) -> fn(&Value, &mut Lowerer) -> Flow<A>;
}

impl<A: Foreign<Tag>, B, Tag> ForeignValue<A, Tag> for &Probe<A, B> {
    fn to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow {
        A::to_kernel
    }

    fn to_host(&self) -> fn(&Value, &mut Lowerer) -> Flow<A> {
        A::to_host
    }
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot construct a `{Self}`",
    note = "put `#[cube]` on its definition, or construct it inside `comptime!`"
)]
pub trait ForeignStruct<Tag> {
    fn shape() -> &'static Shape;
}

/// Is ambiguous for a type that has a destructor or dereferences, neither of which a kernel would see.
pub trait ForeignTypesCannotImplementDropOrDeref<Reason> {
    const CONFIRMED: () = ();
}

impl<T> ForeignTypesCannotImplementDropOrDeref<()> for T {}
#[allow(drop_bounds)]
impl<T: Drop> ForeignTypesCannotImplementDropOrDeref<u8> for T {}
impl<T: core::ops::Deref> ForeignTypesCannotImplementDropOrDeref<u16> for T {}

#[diagnostic::on_unimplemented(
    message = "this operator of `{Self}` is not `#[cube]`",
    note = "put `#[cube]` on its impl, or on the type if it is derived, or use it inside `comptime!`"
)]
pub trait ForeignOperator<Operator, Right: ?Sized, Tag> {
    fn site() -> Site;
}

pub fn call_site<P: Params>(lowering: impl Fn(&mut Lowerer, Args<P>) -> Flow + Copy) -> Site {
    Site::Call(target(lowering))
}

macro_rules! questions {
    ($($method:ident)* ; $($question:ident $compared:ident)*) => {
        /// A type for each operator's method.
        #[allow(non_camel_case_types)]
        pub mod operator {
            $(pub struct $method;)*
            $(pub struct $compared;)*
        }

        /// The questions of a probe whose own methods do not apply.
        pub trait ForeignProbe<A: ?Sized, B: ?Sized> {
            fn shape<Tag>(&self) -> Site
            where
                A: ForeignStruct<Tag>,
            {
                Site::Shape(A::shape())
            }

            fn constructor<Tag>(&self) -> Site
            where
                A: ForeignStruct<Tag>,
            {
                Site::Constructor(A::shape(), type_name::<B>(), type_name::<A>())
            }

            questions!(@each $($method $method)* $($question $compared)*);
        }
    };
    (@each $($question:ident $method:ident)*) => {$(
        fn $question<Tag>(&self) -> Site
        where
            A: ForeignOperator<operator::$method, B, Tag>,
        {
            A::site()
        }
    )*};
}

questions! {
    neg not add sub mul div rem bitand bitor bitxor shl shr
    add_assign sub_assign mul_assign div_assign rem_assign
    bitand_assign bitor_assign bitxor_assign shl_assign shr_assign;
    equal eq not_equal ne
}

impl<A: ?Sized, B: ?Sized> ForeignProbe<A, B> for Probe<A, B> {}
