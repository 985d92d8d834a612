//! Which variant a path names. An import can rename one, so a lone name proves nothing.

use core::any::type_name;

use super::{Probe, Site, conjure, never};
use crate::CubeType;
use crate::lower::cube_type::Shaped;
use crate::lower::{Lowerer, Value};

/// How rustc identifies a variant, for each kind of variant.
#[derive(Clone, Copy)]
pub enum Witness {
    /// The name of its constructor's type.
    Tuple(&'static str),
    /// Makes it on the host, and gives its index.
    Unit(fn() -> usize),
    /// Whether it is the variant of this index, if the host can make a sample of that one.
    Struct(fn(&mut Lowerer, usize) -> Option<bool>),
}

impl PartialEq for Witness {
    /// No type argument can change which variant a path names.
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A tuple struct or variant as a function from `Inputs` to `T`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot construct a `{Self}`",
    note = "put `#[cube]` on its definition, or construct it inside `comptime!`",
    note = "name constants in capitals"
)]
pub trait Constructor<Inputs, T> {}

macro_rules! constructors {
    () => {
        impl<F: Fn() -> T, T> Constructor<(), T> for F {}
    };
    ($first:ident $($rest:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F: Fn($first, $($rest),*) -> T, T, $first, $($rest),*>
            Constructor<($first, $($rest),*), T> for F
        {
        }

        constructors!($($rest)*);
    };
}

constructors!(A B C D E G H I J K L M);

/// `A` is the struct or enum, and `B` the function or closure that identifies the variant.
impl<A, B> Probe<A, B> {
    /// For a pattern with `..`, which does not say how many fields there are.
    pub fn any_constructor<Inputs>(self, _: B)
    where
        B: Constructor<Inputs, A>,
    {
    }

    pub fn unit(self, _: B) -> A
    where
        B: Fn() -> A,
    {
        never()
    }

    pub fn matcher(self, _: B) -> Self
    where
        B: Fn(&A) -> bool,
    {
        self
    }

    pub fn tuple_variant(self) -> Site {
        Site::Variant(Witness::Tuple(type_name::<B>()))
    }
}

/// A path in camel case as a value: a struct or variant without fields.
///
/// Method resolution prefers this to [`FunctionValue`] when called on `&probe`.
pub trait UnitValue<A, B> {
    fn named_value(&self) -> Site;

    fn unit_variant(&self) -> Site
    where
        B: Fn() -> A + Copy;
}

impl<A: Shaped, B> UnitValue<A, B> for Probe<A, B> {
    fn named_value(&self) -> Site {
        Site::Shape(A::SHAPE)
    }

    fn unit_variant(&self) -> Site
    where
        B: Fn() -> A + Copy,
    {
        Site::Variant(Witness::Unit(|| conjure::<B>()().cube_variant()))
    }
}

/// Or else a constructor that is not called, as in `x.map(Some)`.
pub trait FunctionValue<A> {
    fn named_value<Inputs, T: Shaped>(&self) -> Site
    where
        A: Constructor<Inputs, T>,
    {
        Site::Constructor(T::SHAPE, type_name::<A>(), type_name::<T>())
    }

    fn unit_variant(&self) -> Site {
        Site::Variant(Witness::Struct(|_, _| None))
    }
}

impl<A, B> FunctionValue<A> for &Probe<A, B> {}

/// Method resolution prefers this to [`WithoutSamples`] when called on `&probe`.
pub trait WithSamples {
    fn struct_variant(&self) -> Site;
}

impl<A: CubeType, B: Fn(&A) -> bool + Copy> WithSamples for Probe<A, B> {
    fn struct_variant(&self) -> Site {
        Site::Variant(Witness::Struct(|cx, variant| {
            let sample = Value::zeroed(&A::describe(cx, false).ok()?, variant);
            A::to_host(&sample, cx).ok().map(|sample| conjure::<B>()(&sample))
        }))
    }
}

pub trait WithoutSamples {
    fn struct_variant(&self) -> Site {
        Site::Variant(Witness::Struct(|_, _| None))
    }
}

impl<A, B> WithoutSamples for &Probe<A, B> {}
