//! From a call to the lowering of its callee.
//!
//! Beside a `#[cube]` function stands its *companion*, which rustc finds as it finds the function.
//! It takes the first parameter and a [`Signature`] with the types of the others and of the result,
//! and its return type names the lowering. The dead copy gives the companion and the function the
//! same types, so both are instantiated alike.

use core::any::{TypeId, type_name};
use core::marker::PhantomData;

use super::{Probe, Site, conjure, never};
use crate::lower::{Flow, Lowerer, Value};

type TypeName = fn() -> &'static str;

/// A function that can be lowered.
#[derive(Clone, Copy)]
pub struct Target {
    pub(crate) lower: fn(&mut Lowerer, Vec<Value>) -> Flow,
    params: Option<&'static TypeList>,
    /// The name of the lowering and the type of the result, if a companion has told them.
    pub(crate) names: Option<(TypeName, TypeName)>,
    /// The type of the host's function, if it is a free one. Those of two blocks can share a name.
    pub(crate) original: Option<fn() -> TypeId>,
}

impl Target {
    pub(crate) const fn untyped(lower: fn(&mut Lowerer, Vec<Value>) -> Flow) -> Self {
        Self { lower, params: None, names: None, original: None }
    }

    /// Whether this is the lowering of the host's function with this name and type.
    pub(crate) fn lowers(&self, function: &str, id: TypeId) -> bool {
        match (self.original, self.names) {
            (Some(original), _) => original() == id,
            (None, Some((lowering, _))) => {
                crate::lower::type_names::is_lowering_of(lowering(), function)
            }
            (None, None) => false,
        }
    }

    /// The name of a parameter's type, where that is known.
    pub(crate) fn param(&self, index: usize) -> Option<&'static str> {
        TypeList::each(self.params).nth(index).map(|list| list.0())
    }
}

impl PartialEq for Target {
    /// One function may have two addresses, which only costs a branch where the two meet.
    fn eq(&self, other: &Self) -> bool {
        core::ptr::fn_addr_eq(self.lower, other.lower)
    }
}

pub struct TypeList(TypeName, Option<&'static TypeList>);

impl TypeList {
    fn each(first: Option<&'static Self>) -> impl Iterator<Item = &'static Self> {
        core::iter::successors(first, |list| list.1)
    }

    pub(crate) fn names(first: Option<&'static Self>) -> impl Iterator<Item = &'static str> {
        Self::each(first).map(|list| list.0())
    }
}

/// A function's parameter types, as a list: `(A, (B, ()))`.
pub trait Params {
    const TYPES: Option<&'static TypeList>;
}

impl Params for () {
    const TYPES: Option<&'static TypeList> = None;
}

impl<Head, Tail: Params> Params for (Head, Tail) {
    const TYPES: Option<&'static TypeList> = Some(&TypeList(type_name::<Head>, Tail::TYPES));
}

/// The arguments of a lowering, tagged with the parameter types.
pub struct Args<P>(pub Vec<Value>, pub PhantomData<P>);

impl<P> Args<P> {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values, PhantomData)
    }
}

pub fn types_of<P: Params>(_: PhantomData<P>) -> Option<&'static TypeList> {
    P::TYPES
}

/// Gives the parameters their types in code that never runs.
pub fn params<P>(_: PhantomData<P>) -> P {
    never()
}

/// The parameters after the first, and the result.
///
/// It is invariant, so that rustc equates these types with the callee's at once. A closure's
/// parameters are inferred from the callee's bounds only then.
pub struct Signature<P, R>(PhantomData<Invariant<(P, R)>>);

type Invariant<T> = fn(T) -> T;

impl<P, R> Clone for Signature<P, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P, R> Copy for Signature<P, R> {}

pub fn signature<P, R>() -> Signature<P, R> {
    Signature(PhantomData)
}

impl<P, R> Signature<P, R> {
    pub fn params(self) -> P {
        never()
    }

    /// The signature with these parameters, and the result that a probe has.
    pub fn with(_: P, _: Probe<R>) -> Self {
        signature()
    }

    /// Takes the result of the host's own call.
    pub fn result(self, _: R) {}
}

/// `(A, (B, ()))`
macro_rules! list {
    () => { () };
    ($head:ident $($tail:ident)*) => { ($head, list!($($tail)*)) };
}

/// A method for each number of arguments, which checks them as the real call would.
macro_rules! calls {
    ([$($earlier:ident)*] $method:ident $($next:ident $rest:ident)*) => {
        #[allow(clippy::too_many_arguments)]
        impl<R, $($earlier),*> Signature<list!($($earlier)*), R> {
            pub fn $method(self, $(_: $earlier),*) -> R {
                never()
            }
        }

        calls!(@next [$($earlier)*] $($next $rest)*);
    };
    (@next [$($earlier:ident)*]) => {};
    (@next [$($earlier:ident)*] $next:ident $($rest:ident)*) => {
        calls!([$($earlier)* $next] $($rest)*);
    };
}

calls! {
    [] call_0 A1 call_1 A2 call_2 A3 call_3 A4 call_4 A5 call_5 A6 call_6 A7 call_7 A8 call_8
    A9 call_9 A10 call_10 A11 call_11 A12 call_12 A13 call_13 A14 call_14 A15 call_15 A16 call_16
    A17 call_17 A18 call_18 A19 call_19 A20 call_20 A21 call_21 A22 call_22 A23 call_23 A24 call_24
    A25 call_25 A26 call_26 A27 call_27 A28 call_28 A29 call_29 A30 call_30 A31 call_31 A32 call_32
}

/// Names a lowering.
pub trait Callee {
    const TARGET: Target;
}

pub struct Lowering<F, P, R>(PhantomData<(F, P, R)>);

impl<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P: Params, R> Callee for Lowering<F, P, R> {
    const TARGET: Target =
        Target { names: Some((type_name::<F>, type_name::<R>)), ..Lowering::<F, P, ()>::UNNAMED };
}

impl<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P: Params> Lowering<F, P, ()> {
    const UNNAMED: Target = Target {
        lower: |cx, args| conjure::<F>()(cx, Args::new(args)),
        params: P::TYPES,
        names: None,
        original: None,
    };
}

pub(crate) fn target<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P: Params>(_: F) -> Target {
    Lowering::<F, P, ()>::UNNAMED
}

/// What a companion returns: where its function is declared, the type of `self`, and the callee.
pub struct Companion<Origin, Receiver, L>(PhantomData<(Origin, Receiver, L)>);

/// The body of a companion.
pub fn companion<F: Fn(&mut Lowerer, Args<P>) -> Flow + Copy, P, Rest, R, Origin, Receiver>(
    _lowering: F,
    _params: &P,
    _: Signature<Rest, R>,
) -> Companion<Origin, Receiver, Lowering<F, P, R>> {
    Companion(PhantomData)
}

/// A callee and the host's function of which it is the lowering.
pub struct Of<L, F>(PhantomData<(L, F)>);

impl<L: Callee, F> Callee for Of<L, F> {
    const TARGET: Target = Target { original: Some(typeid::of::<F>), ..L::TARGET };
}

impl<Origin, Receiver, L> Companion<Origin, Receiver, L> {
    pub fn of<F>(self, _: F) -> Companion<Origin, Receiver, Of<L, F>> {
        Companion(PhantomData)
    }
}

/// A function of the parameters `Inputs`, whose companion `C` gives the callee `L`.
#[diagnostic::on_unimplemented(
    message = "this function cannot be a value in a kernel",
    note = "that takes a safe `#[cube]` function of at most 8 parameters; call any other in a closure"
)]
pub trait FunctionItem<Inputs, C, L> {}

impl<F, C, R, Origin, L> FunctionItem<(), C, L> for F
where
    F: Fn() -> R,
    C: Fn(Signature<(), R>) -> Companion<Origin, (), L>,
{
}

macro_rules! function_items {
    ($(($($input:ident)*))*) => {$(
        impl<F, C, R, Origin, Receiver, L, A, $($input),*> FunctionItem<(A, $($input),*), C, L> for F
        where
            F: Fn(A, $($input),*) -> R,
            C: Fn(A, Signature<list!($($input)*), R>) -> Companion<Origin, Receiver, L>,
        {
        }
    )*};
}

function_items!(()(B)(B D)(B D E)(B D E G)(B D E G H)(B D E G H I)(B D E G H I J));

/// `A` is the callee, and `B` the function that the user's path names.
impl<A, B> Probe<A, B> {
    pub fn companion<Origin, Receiver>(
        self,
        companion: Companion<Origin, Receiver, A>,
    ) -> Companion<Origin, Receiver, A> {
        companion
    }

    /// A function as a value.
    pub fn function<Inputs, C>(self, function: B, _: C) -> B
    where
        B: FunctionItem<Inputs, C, A>,
    {
        function
    }

    pub fn callee(self) -> Site
    where
        A: Callee,
    {
        Site::Call(A::TARGET)
    }

    pub fn path(self) -> Site
    where
        A: Callee,
    {
        Site::Path(A::TARGET, type_name::<B>(), typeid::of::<B>())
    }
}
