//! How the macro, which sees no types, borrows rustc's answers.
//!
//! The *lowering* of a `#[cube]` function holds a *dead copy* of its body, which is type-checked
//! and never run. There literals, operands, callees and coerced values pass through [`Probe`]s.
//! Inference thus decides each probe's type, and the live part of the lowering turns the probes
//! into [`Site`]s.

#![allow(missing_docs)]

mod call;
pub mod calling;
mod foreign;
mod host;
mod method;
mod names;
mod number;
mod overload;
mod plain;
mod variant;

use core::any::{TypeId, type_name};
use core::marker::PhantomData;

pub use call::*;
pub use foreign::*;
pub use host::*;
pub use method::*;
pub use names::*;
pub use number::*;
pub use overload::*;
pub use plain::*;
pub use variant::*;

use crate::lower::cube_type::Shaped;
use crate::lower::syntax::Shape;
use crate::mirror;
use crate::mirror::element::{Element, ScalarType};

/// One answer from rustc about one place in a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Scalar(ScalarType),
    Character,
    Shape(&'static Shape),
    /// An array's length.
    Count(usize),
    /// The name of the type that a value has after its coercions.
    Type(&'static str),
    Call(Target),
    /// A callee that a path names, and the name and type of the function that the host finds there.
    Path(Target, &'static str, TypeId),
    /// A tuple struct or variant as a function: what it makes, its name, and the name of that type.
    Constructor(&'static Shape, &'static str, &'static str),
    Variant(Witness),
    /// An operator on numbers or lines, and whether they are `usize`.
    Builtin(bool),
    /// Whether a compound assignment evaluates its right side first.
    RightFirst(bool),
    Calling(calling::Calling),
    Indexing(Indexing),
}

/// Stands for a value in code that never runs.
pub fn never<T>() -> T {
    unreachable!("only the type checker reads this code")
}

/// Makes a function item or a closure that captures nothing out of its type.
#[allow(unsafe_code)]
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "`comptime!` cannot see this variable") };
    // SAFETY: the callers bound `F` by `Fn`, and it is zero-sized and `Copy`: a function item, or a
    // closure over probes. Such a type has one value, made of no bytes, and guards no invariant.
    unsafe { core::mem::zeroed() }
}

/// Learns one or two types in dead code, and tells them in live code. It is invariant, as a
/// [`Signature`] is.
pub struct Probe<A: ?Sized, B: ?Sized = ()>(PhantomData<(*mut A, *mut B)>);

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

    pub fn value(self) -> A {
        never()
    }

    pub fn second_value(self) -> B {
        never()
    }

    /// Learns the result of a function from its dead copy.
    pub fn body(self, _: impl FnOnce() -> A) {}
}

/// The live side.
impl<A: ?Sized, B: ?Sized> Probe<A, B> {
    pub fn ty(self) -> Site {
        Site::Type(type_name::<A>())
    }

    /// The type of the elements of an array, or of a reference to one.
    pub fn element_type(self) -> Site {
        Site::Type(type_name::<A>().split_once('[').map_or("", |(_, element)| element))
    }

    pub fn scalar(self) -> Site
    where
        A: Element,
    {
        Site::Scalar(A::TYPE)
    }
}

/// Where the bound of such an impl fails, method resolution goes on to [`ForeignProbe`].
impl<A: Shaped, B> Probe<A, B> {
    pub fn shape(self) -> Site {
        Site::Shape(A::SHAPE)
    }

    pub fn constructor(self) -> Site {
        Site::Constructor(A::SHAPE, type_name::<B>(), type_name::<A>())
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
        Site::Call(target(<A::IntoIter as mirror::Iterator>::cube_lowering_of___pull))
    }

    /// What `?` on an `A` does to its error in a function that returns an `R`.
    pub fn attempt<R>(self, _: Probe<R>) -> Site
    where
        A: Try<R>,
    {
        A::conversion()
    }
}

impl Probe<char> {
    pub fn character(self) -> Site {
        Site::Character
    }
}

impl<T, const N: usize> Probe<[T; N]> {
    pub fn length(self) -> Site {
        Site::Count(N)
    }
}

#[diagnostic::on_unimplemented(message = "in a kernel, `?` takes an `Option` or a `Result`")]
pub trait Try<R> {
    fn conversion() -> Site;
}

impl<T, U> Try<Option<U>> for Option<T> {
    fn conversion() -> Site {
        Site::Builtin(false)
    }
}

impl<T, E, U, F: mirror::From<E>> Try<Result<U, F>> for Result<T, E> {
    fn conversion() -> Site {
        Site::Call(target(F::cube_lowering_of_from))
    }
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

primitives!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

impl<A: Primitive, B: Primitive> RightFirst for Probe<A, B> {}

impl<A, B> LeftFirst for &Probe<A, B> {}
