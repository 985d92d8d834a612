//! A launch's arguments with their types erased, so that launching is compiled once.

use core::hash::Hash;
use core::marker::PhantomData;

use super::{Argument, Launch};
use crate::lower::{Flow, Lowerer};
use crate::probe::Probe;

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
    pub convert: fn(&T, &mut Lowerer) -> Flow,
}

impl<T> Comptime<'_, T> {
    pub fn add_to(&self, launch: &mut Launch) {
        (self.identify)(self.value, launch);
    }
}

impl<T: Sync> Input for Comptime<'_, T> {
    fn bind<'a>(&'a self, _: &'static str, launch: &mut Launch<'a>) {
        self.add_to(launch);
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
        |value, launch| launch.identify(value)
    }
}

impl<T> HashesValue<T> for &Probe<T> {}
