//! How the macro, which sees no types, borrows rustc's answers.
//!
//! Beside a `#[cube]` function stands its *companion*, with the same parameters, which returns the
//! result paired with the function's [`Callee`]. Its *lowering* holds a copy of the body that is
//! type-checked and never run, in which each call goes to a companion and passes through a
//! [`Probe`], as do literals and operands. Inference thus decides each probe's type, and the live
//! part of the lowering turns the probes into [`Site`]s.

#![allow(missing_docs)]

use core::any::type_name;
use core::marker::PhantomData;

use crate::cube_type::{CubeType, Shaped};
use crate::element::{Element, ScalarType};
use crate::lower::{Captures, Flow, Lowerer, Value};
use crate::mirror;
use crate::syntax::Shape;

/// One answer from rustc about one place in a function.
#[derive(Clone, Copy)]
pub enum Site {
    Scalar(ScalarType),
    Shape(&'static Shape),
    /// An array's length, or how many references deep a type is.
    Count(usize),
    Call(Target),
    /// An operator on numbers or lines, and whether they are `usize`.
    Builtin(bool),
    /// Whether a compound assignment evaluates its right side first.
    RightFirst(bool),
}

/// A function that can be lowered.
#[derive(Clone, Copy)]
pub struct Target {
    pub(crate) lower: fn(&mut Lowerer, Vec<Value>) -> Flow,
    /// How many references deep a parameter is, where that is known.
    pub(crate) depth: fn(usize) -> Option<usize>,
}

impl Target {
    pub(crate) const fn untyped(lower: fn(&mut Lowerer, Vec<Value>) -> Flow) -> Self {
        Self { lower, depth: |_| None }
    }
}

/// The number of references that a type starts with.
///
/// Generic code can learn this from the type's name alone.
fn reference_depth(name: &str) -> usize {
    let Some(rest) = name.strip_prefix('&') else { return 0 };
    let rest = match rest.strip_prefix('\'') {
        Some(lifetime) => lifetime.split_once(' ').map_or("", |(_, rest)| rest),
        None => rest,
    };
    1 + reference_depth(rest.strip_prefix("mut ").unwrap_or(rest))
}

/// A function's parameter types, as a list: `(A, (B, ()))`.
pub trait Params {
    fn depth(index: usize) -> Option<usize>;
}

impl Params for () {
    fn depth(_: usize) -> Option<usize> {
        None
    }
}

impl<Head, Tail: Params> Params for (Head, Tail) {
    fn depth(index: usize) -> Option<usize> {
        match index.checked_sub(1) {
            Some(index) => Tail::depth(index),
            None => Some(reference_depth(type_name::<Head>())),
        }
    }
}

/// The arguments of a lowering, tagged with the parameter types.
pub struct Args<P>(pub Vec<Value>, pub PhantomData<P>);

impl<P> Args<P> {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values, PhantomData)
    }
}

/// Stands for a value in code that never runs.
pub fn never<T>() -> T {
    unreachable!("only the type checker reads this code")
}

/// Gives the parameters their types in code that never runs.
pub fn params<P>(_: PhantomData<P>) -> P {
    never()
}

/// Makes a function item or a closure that captures nothing out of its type.
#[allow(unsafe_code)]
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "`comptime!` cannot see this variable") };
    // SAFETY: the callers bound `F` by `Fn`, and it is zero-sized and `Copy`: a function item, or a
    // closure over probes. Such a type has one value, made of no bytes, and guards no invariant.
    unsafe { core::mem::zeroed() }
}

/// What a companion returns beside the result.
pub trait Callee {
    const TARGET: Target;
}

pub struct Lowering<F, P>(PhantomData<(F, P)>);

impl<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P: Params> Callee for Lowering<F, P> {
    const TARGET: Target =
        Target { lower: |cx, args| conjure::<F>()(cx, Args::new(args)), depth: P::depth };
}

pub fn callee<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P>(_: F, _: &P) -> Lowering<F, P> {
    Lowering(PhantomData)
}

pub(crate) fn target<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P: Params>(_: F) -> Target {
    Lowering::<F, P>::TARGET
}

/// Learns one or two types in dead code, and tells them in live code.
pub struct Probe<A: ?Sized, B: ?Sized = ()>(PhantomData<fn(&A, &B)>);

impl<A: ?Sized, B: ?Sized> Clone for Probe<A, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, B: ?Sized> Copy for Probe<A, B> {}

pub const fn one<A: ?Sized>() -> Probe<A> {
    Probe(PhantomData)
}

pub const fn two<A: ?Sized, B: ?Sized>() -> Probe<A, B> {
    Probe(PhantomData)
}

/// The dead side.
impl<A: ?Sized, B: ?Sized> Probe<A, B> {
    pub fn first_ref(self, value: &A) -> &A {
        value
    }

    pub fn second_ref(self, value: &B) -> &B {
        value
    }

    pub fn first_mut(self, value: &mut A) -> &mut A {
        value
    }
}

impl<A, B> Probe<A, B> {
    pub fn first(self, value: A) -> A {
        value
    }

    pub fn second(self, value: B) -> B {
        value
    }

    /// The caller takes `.0`, so that the type expected of the call does not constrain the pair.
    pub fn call<R>(self, pair: (R, A)) -> (R, A) {
        pair
    }

    pub fn function<Inputs, F: FunctionItem<Inputs, C, A>, C>(self, function: F, _: C) -> F {
        function
    }

    pub fn host(self, _: B) -> A
    where
        B: Fn(&Captures) -> A,
    {
        never()
    }
}

/// The live side.
impl<A: ?Sized, B: ?Sized> Probe<A, B> {
    pub fn depth(self) -> Site {
        Site::Count(reference_depth(type_name::<A>()))
    }

    pub fn scalar(self) -> Site
    where
        A: Element,
    {
        Site::Scalar(A::TYPE)
    }

    pub fn shape(self) -> Site
    where
        A: Shaped,
    {
        Site::Shape(A::SHAPE)
    }

    pub fn callee(self) -> Site
    where
        A: Callee,
    {
        Site::Call(A::TARGET)
    }
}

impl<A> Probe<A> {
    pub fn iterate(self) -> Site
    where
        A: mirror::IntoIterator,
    {
        Site::Call(target(A::cube_lowering_of_into_iter))
    }

    pub fn advance(self) -> Site
    where
        A: IntoIterator<IntoIter: mirror::Iterator>,
    {
        Site::Call(target(<A::IntoIter as mirror::Iterator>::cube_lowering_of_pull))
    }
}

impl<T, const N: usize> Probe<[T; N]> {
    pub fn length(self) -> Site {
        Site::Count(N)
    }
}

impl<A: Clone + 'static> Probe<A> {
    /// Gives a `comptime!` one of the values that it mentions.
    pub fn take(self, captures: &Captures, index: usize) -> A {
        captures.get::<A>(index).clone()
    }
}

/// A function whose companion `C` gives the callee `L`.
pub trait FunctionItem<Inputs, C, L> {}

macro_rules! function_items {
    ($(($($input:ident),*))*) => {$(
        impl<F, C, L, R, $($input),*> FunctionItem<($($input,)*), C, L> for F
        where
            F: Fn($($input),*) -> R,
            C: Fn($($input),*) -> (R, L),
        {
        }
    )*};
}

function_items!(()(A)(A, B)(A, B, D)(A, B, D, E)(A, B, D, E, G)(A, B, D, E, G, H));

/// The companion of one of std's functions, if the user's path does mean that function.
pub fn if_std<Inputs, F: FunctionItem<Inputs, C, L>, C, L>(_: F, _: F, companion: C) -> C {
    companion
}

/// rustc evaluates the right side of `a += b` first only if it sees two primitive types.
///
/// Method resolution prefers this to [`LeftFirst`] when called on `&probe`.
pub trait RightFirst {
    fn evaluation_order(&self) -> Site {
        Site::RightFirst(true)
    }
}

pub trait LeftFirst {
    fn evaluation_order(&self) -> Site {
        Site::RightFirst(false)
    }
}

/// Generic code cannot name this, so it never knows a type parameter to be one.
pub trait Primitive {}

macro_rules! primitives {
    ($($ty:ty)*) => {$(impl Primitive for $ty {})*};
}

primitives!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

impl<A: Primitive, B: Primitive> RightFirst for Probe<A, B> {}

impl<A, B> LeftFirst for &Probe<A, B> {}

/// Removes one reference, if there is one, from what a `comptime!` mentions.
pub trait Peel {
    fn cube_peel(&self) -> &Self {
        self
    }
}

impl<T: ?Sized> Peel for T {}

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

/// Any other comptime value is carried along whole.
pub trait Opaque<A> {
    fn to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow;
    fn to_host(&self) -> fn(&Value, &mut Lowerer) -> Flow<A>;
}

impl<A: Clone + 'static, B> Opaque<A> for &Probe<A, B> {
    fn to_kernel(&self) -> fn(&A, &mut Lowerer) -> Flow {
        |value, _| Ok(Value::host(value.clone()))
    }

    fn to_host(&self) -> fn(&Value, &mut Lowerer) -> Flow<A> {
        |value, cx| cx.opaque(value)
    }
}

impl<A, B> Probe<A, B> {
    /// A site that evaluates the closure given to [`Probe::host`]. `convert` calls `to_kernel`.
    pub fn evaluate<C>(self, _convert: C) -> Site
    where
        B: Fn(&Captures) -> A + Copy,
        C: Fn() -> fn(&A, &mut Lowerer) -> Flow + Copy,
    {
        Site::Call(Target::untyped(|cx, args| {
            let mut result = None;
            cx.on_host(args, &mut |captures| result = Some(conjure::<B>()(captures)))?;
            result.map_or(Ok(Value::Uninit), |result| conjure::<C>()()(&result, cx))
        }))
    }

    /// A site that prepares a value for [`Probe::take`]. `convert` calls `to_host`.
    pub fn capture<C>(self, _convert: C) -> Site
    where
        A: 'static,
        C: Fn() -> fn(&Value, &mut Lowerer) -> Flow<A> + Copy,
    {
        Site::Call(Target::untyped(|cx, args| conjure::<C>()()(&args[0], cx).map(Value::host)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_names_tell_reference_depths() {
        type List<'a> = (u32, (&'a mut &'a [&'a u8], (Option<&'a u8>, (&'a fn(&u8), ()))));
        let depths: Vec<_> = (0..5).map(List::depth).collect();
        assert_eq!(depths, [Some(0), Some(2), Some(0), Some(1), None]);
    }
}
