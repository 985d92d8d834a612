//! A launch's arguments with their types erased, so that launching is compiled once.

use core::hash::Hash;
use core::marker::PhantomData;

use cubecl_runtime::launch::Comparable;

use super::{Argument, Launch};
use crate::CubeType;
use crate::lower::probe::Probe;
use crate::lower::{Flow, Lowerer};

/// See [`Argument`].
pub trait Input: Sync {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>);
    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow;
}

struct Runtime<'a, P, M, A>(&'a A, PhantomData<fn(P, M)>);

pub fn runtime<'a, P: 'a, M: 'a, A: Argument<P, M>>(argument: &'a A) -> impl Input + 'a {
    Runtime(argument, PhantomData)
}

impl<P, M, A: Argument<P, M>> Input for Runtime<'_, P, M, A> {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        self.0.bind(name, launch);
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        self.0.declare(name, cx)
    }
}

/// A `#[comptime]` argument or field.
pub struct Comptime<'a, T> {
    pub value: &'a T,
    pub identify: fn(&T, &mut Launch),
    pub distinguish: Distinguish<T>,
    pub convert: fn(&T, &mut Lowerer) -> Flow,
}

type Distinguish<T> = for<'a> fn(&'a T, &mut Launch<'a>);

impl<'a, T> Comptime<'a, T> {
    pub fn add_to(&self, launch: &mut Launch<'a>) {
        (self.identify)(self.value, launch);
        (self.distinguish)(self.value, launch);
    }
}

impl<T: Sync> Input for Comptime<'_, T> {
    fn bind<'a>(&'a self, _: &'static str, launch: &mut Launch<'a>) {
        Comptime::<'a, T>::add_to(self, launch);
    }

    fn declare(&self, _: &'static str, cx: &mut Lowerer) -> Flow {
        (self.convert)(self.value, cx)
    }
}

/// Floats are not `Hash`, so a comptime one is identified by its bits.
///
/// Method resolution prefers this to [`HashesValue`] when called on `&probe`.
pub trait HashesBits<T> {
    fn identify(&self) -> fn(&T, &mut Launch);
}

impl<T: crate::Element> HashesBits<T> for Probe<T> {
    fn identify(&self) -> fn(&T, &mut Launch) {
        |value, launch| launch.identify(value.to_constant())
    }
}

pub trait HashesValue<T> {
    /// The bound is here, and not on the impl, so that rustc's error is about `Hash`.
    fn identify(&self) -> fn(&T, &mut Launch)
    where
        T: Hash,
    {
        |value, launch| launch.inner.identify_delimited(value)
    }
}

impl<T> HashesValue<T> for &Probe<T> {}

/// Tells apart values that hash alike: by their parts, else by `==`, else not at all.
///
/// Method resolution tries these three in order when called on `&&probe`.
pub trait ByParts<T> {
    fn distinguish(&self) -> Distinguish<T>;
}

impl<T: CubeType> ByParts<T> for &Probe<T> {
    fn distinguish(&self) -> Distinguish<T> {
        T::distinguish
    }
}

pub trait ByEquality<T> {
    fn distinguish(&self) -> Distinguish<T>;
}

impl<T: Comparable> ByEquality<T> for &&Probe<T> {
    fn distinguish(&self) -> Distinguish<T> {
        |value, launch| launch.inner.compare(value)
    }
}

pub trait ByHashAlone<T> {
    fn distinguish(&self) -> Distinguish<T> {
        |_, _| ()
    }
}

impl<T> ByHashAlone<T> for Probe<T> {}
