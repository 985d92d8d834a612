//! Constants and `comptime!`: code that the host evaluates while a kernel is lowered.

use core::any::type_name;
use core::marker::PhantomData;
use core::panic::RefUnwindSafe;

use super::{Companion, Probe, Site, Target, Tier, conjure, never};
use crate::CubeType;
use crate::lower::type_names;
use crate::lower::{Captures, Flow, Lowerer, Value};

/// Whether host code has given its value, which it does not if it could tell the placeholder of a
/// `#[define]` from the real type. Users cannot make one, so a `return` hidden in a macro fails to
/// compile.
pub struct ComptimeCannotReturnEarly<A>(bool, PhantomData<fn() -> A>);

pub use ComptimeCannotReturnEarly as Evaluated;

/// What host code gives its value to.
type Sink<'a, A> = &'a mut dyn FnMut(&A);

impl<A> Evaluated<A> {
    pub fn of(sink: Sink<'_, A>, value: A) -> Self {
        Self::at(sink, &value)
    }

    pub fn at(sink: Sink<'_, A>, value: &A) -> Self {
        sink(value);
        Self(true, PhantomData)
    }

    pub fn sees_placeholder() -> Self {
        Self(false, PhantomData)
    }

    /// Inference can hand a placeholder to code that does not name it, by way of its result.
    pub fn unless_inferred(self, is_in_scope: bool) -> Self {
        Self(self.0 && !(is_in_scope && holds_placeholder::<A>()), PhantomData)
    }
}

/// Whether a type is or contains the placeholder of a `#[define]`.
pub fn holds_placeholder<T: ?Sized>() -> bool {
    type_names::holds_placeholder(type_name::<T>())
}

pub fn gives_placeholder<T>(_: impl FnOnce() -> T) -> bool {
    holds_placeholder::<T>()
}

/// Whether the definition of an associated constant of `Owner` can see a placeholder. The closure
/// is not called: it only finds the constant's companion, or else [`Unseen`]. `qualifier` is the
/// name of the trait in the constant's path, if there is one.
pub fn constant_sees_placeholder<Owner: ?Sized, Origin, C: ConstantCheck>(
    _: impl FnOnce() -> Companion<Origin, (), C>,
    qualifier: Option<&str>,
) -> bool {
    !type_names::belongs_to(type_name::<C>(), type_name::<Owner>(), qualifier)
        || C::sees_placeholder()
}

/// The body of a constant's companion.
pub fn constant_companion<Origin, C>(_: C) -> Companion<Origin, (), C> {
    never()
}

pub trait ConstantCheck {
    fn sees_placeholder() -> bool;
}

impl<F: Fn() -> bool + Copy> ConstantCheck for F {
    fn sees_placeholder() -> bool {
        conjure::<F>()()
    }
}

/// Stands for the check of a constant that is defined without `#[cube]`.
pub struct Unseen;

impl ConstantCheck for Unseen {
    fn sees_placeholder() -> bool {
        true
    }
}

/// Gives a `comptime!` what it mentions with the type that it has there, from the `A` behind it.
pub trait Restores<'a, A> {
    type Restored;

    fn restore(value: &'a A) -> Self::Restored;
}

impl<A: Clone> Restores<'_, A> for A {
    type Restored = A;

    fn restore(value: &A) -> A {
        value.clone()
    }
}

macro_rules! references {
    ($($ty:ty),*) => {$(
        // Host code cannot change a value of the kernel, so it gets no `&mut`.
        impl<'a, A: 'a> Restores<'a, A> for $ty {
            type Restored = &'a A;

            fn restore(value: &'a A) -> &'a A {
                value
            }
        }
    )*};
}

references!(&A, &mut A);

/// Removes one reference from what a `comptime!` mentions, unless that is a `&str` or the like.
pub trait Peel: Sized {
    fn cube_peel(&self) -> &Self {
        self
    }
}

impl<T> Peel for T {}

/// How values cross between the host and a kernel, if the kernel can look inside them.
///
/// Method resolution prefers this to [`Opaque`] when called on `&probe`.
pub trait Transparent<A> {
    fn to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow;
    fn to_host(&self) -> fn(&Value, &mut Lowerer) -> Flow<A>;
}

impl<A: CubeType, B> Transparent<A> for Probe<A, B> {
    fn to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow {
        A::to_kernel
    }

    fn to_host(&self) -> fn(&Value, &mut Lowerer) -> Flow<A> {
        A::to_host
    }
}

/// Any other comptime value is carried along whole. `&mut self` puts this last.
pub trait Opaque<A> {
    fn to_kernel(&mut self) -> fn(&A, &mut Lowerer) -> Flow;
    fn to_host(&mut self) -> fn(&Value, &mut Lowerer) -> Flow<A>;
}

impl<A: Clone + 'static, B> Opaque<A> for &Probe<A, B> {
    fn to_kernel(&mut self) -> fn(&A, &mut Lowerer) -> Flow {
        |value, _| Ok(Value::host(value.clone()))
    }

    fn to_host(&mut self) -> fn(&Value, &mut Lowerer) -> Flow<A> {
        |value, cx| cx.opaque(value)
    }
}

/// How a `T` becomes a kernel's value, if that is known.
pub type Converter<T> = Option<fn(&T, &mut Lowerer) -> Flow>;

/// Asks how an associated constant crosses. Generic code may not know its type to be a `CubeType`,
/// and then asks the impl. The closure is not called: it gives the type of a function that does that.
pub struct HowToConvert;

pub fn conversion<A, C>(_: impl FnOnce() -> C) -> Tier<HowToConvert, A, C, 0> {
    Tier::NEW
}

impl<A: CubeType, C> Tier<HowToConvert, A, C, 0> {
    pub fn cube_to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow {
        A::to_kernel
    }

    pub fn cube_converter(&self) -> Converter<A> {
        Some(A::to_kernel)
    }
}

impl<A, C: Fn() -> Converter<A> + Copy> Tier<HowToConvert, A, C, 1> {
    pub fn cube_to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow {
        conjure::<C>()().unwrap_or(|_, cx| {
            let ty = type_name::<A>();
            cx.refuse(format!(
                "a kernel cannot look inside this `{ty}`; bound its type by `CubeType`"
            ))
        })
    }
}

impl<A, C> Tier<HowToConvert, A, C, 2> {
    pub fn cube_to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow
    where
        A: Clone + 'static,
    {
        |value, _| Ok(Value::host(value.clone()))
    }

    pub fn cube_converter(&self) -> Converter<A> {
        None
    }
}

/// Whether a type is known to hold no `Cell` or `RefCell`, which either of two traits shows.
///
/// Method resolution tries these three in order when called on `&&probe`.
pub trait WhenSync {
    fn has_no_cell(&self) -> bool {
        true
    }
}

pub trait WhenUnwindSafe {
    fn has_no_cell(&self) -> bool {
        true
    }
}

pub trait WhenNeither: Sized {
    fn has_no_cell(self) -> bool {
        false
    }
}

impl<A: Sync, B> WhenSync for &Probe<A, B> {}

impl<A: RefUnwindSafe, B> WhenUnwindSafe for &&Probe<A, B> {}

impl<A, B> WhenNeither for Probe<A, B> {}

impl<A, B> Probe<A, B> {
    pub fn conversion<C>(self, search: impl FnOnce() -> C) -> Tier<HowToConvert, A, C, 0> {
        conversion(search)
    }

    pub fn host(self, _: B) -> A
    where
        B: Fn(&Captures, Sink<'_, A>) -> Evaluated<A>,
    {
        never()
    }

    /// A site that evaluates the closure given to [`Probe::host`]. `describe` calls `to_kernel` and
    /// `has_no_cell`.
    pub fn evaluate<C>(self, _describe: C) -> Site
    where
        B: Fn(&Captures, Sink<'_, A>) -> Evaluated<A> + Copy,
        C: Fn() -> (fn(&A, &mut Lowerer) -> Flow, bool) + Copy,
    {
        Site::Call(Target::untyped(|cx, args| {
            let (to_kernel, has_no_cell) = conjure::<C>()();
            let mut result = None;
            cx.on_host(args, &mut |cx, captures| {
                let evaluated =
                    conjure::<B>()(captures, &mut |value| result = Some(to_kernel(value, cx)));
                result.take_if(|_| !evaluated.0);
            })?;
            let value = result.unwrap_or_else(|| cx.refuse_placeholder())?;
            cx.require_immutable(value, type_name::<A>(), has_no_cell)
        }))
    }

    /// A site that prepares a value for [`Probe::take`]. `convert` calls `to_host`.
    pub fn capture<C>(self, _convert: C) -> Site
    where
        A: 'static,
        C: Fn() -> fn(&Value, &mut Lowerer) -> Flow<A> + Copy,
    {
        Site::Call(Target::untyped(|cx, args| {
            if holds_placeholder::<A>() {
                return cx.refuse_placeholder();
            }
            conjure::<C>()()(&args[0], cx).map(Value::host)
        }))
    }
}

impl<A: 'static, B> Probe<A, B> {
    /// Gives a `comptime!` one of the values that it mentions, which is a `B`.
    pub fn take<'a>(self, captures: &'a Captures, index: usize) -> B::Restored
    where
        B: Restores<'a, A>,
    {
        B::restore(captures.get(index))
    }
}
