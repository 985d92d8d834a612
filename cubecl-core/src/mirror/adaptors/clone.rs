//! `Clone` for the adaptors, which clones each part of their state.

use core::clone::Clone as HostClone;
use core::iter::{
    self, Chain, Cloned, Copied, Cycle, Enumerate, Filter, FilterMap, FlatMap, Flatten, FromFn,
    Fuse, Inspect, Map, MapWhile, Once, OnceWith, Peekable, Repeat, RepeatN, RepeatWith, Rev, Scan,
    Skip, SkipWhile, StepBy, Successors, Take, TakeWhile, Zip,
};
use core::slice::{ChunkBy, RSplit, Split, SplitInclusive};
use core::{option, result};

use crate::cube;
use crate::lower::support::copy;
use crate::lower::{Kind, Value};
use crate::mirror::Clone;
use crate::mirror::functions::{make, state};

/// Stands for a closure or a function, whose own type cannot have a mirror.
#[derive(Clone)]
struct Function;

/// The name of a user's type that a value holds, other than behind a reference.
fn users_type(value: &Value) -> Option<&'static str> {
    match value.kind()? {
        Kind::Ref => None,
        Kind::Struct(shape) | Kind::Enum(shape)
            if !["core::", "cubecl::"].iter().any(|home| shape.name.starts_with(home)) =>
        {
            Some(shape.name)
        }
        _ => value.parts().iter().find_map(users_type),
    }
}

#[cube(mirror)]
impl Clone for Function {
    /// The types of the captures are not known, so a `clone` of the user's cannot be called.
    fn clone(&self) -> Self {
        intrinsic!(|cx, args| {
            let function = copy(cx, args)?;
            // Without `move`, a closure that can be called again holds only references.
            let owns = |code: &&Value| matches!(code.kind(), Some(&Kind::Variant(id)) if cx.is_move_closure(id));
            let held = match function.kind() {
                Some(Kind::Callable) => function.parts().iter().filter(owns).find_map(users_type),
                _ => users_type(&function),
            };
            let Some(name) = held else { return Ok(function) };
            cx.refuse(format!(
                "an iterator cannot be cloned in a kernel while its closure holds a `{name}`; \
                 capture a reference to that, or build the iterator twice"
            ))
        })
    }
}

macro_rules! clones {
    ($([$($generics:tt)*] $ty:ty => $state:ty;)*) => {$(
        #[cube(mirror)]
        impl<$($generics)*> Clone for $ty where Self: HostClone {
            fn clone(&self) -> Self {
                make(<$state as Clone>::clone(state::<$state, _>(self)))
            }
        }
    )*};
}

clones! {
    [I: Clone, F] Map<I, F> => (I, Function);
    [I: Clone, F] Filter<I, F> => (I, Function);
    [I: Clone, F] FilterMap<I, F> => (I, Function);
    [I: Clone, F] Inspect<I, F> => (I, Function);
    [I: Clone, F] MapWhile<I, F> => (I, Function);
    [I: Clone, F] SkipWhile<I, F> => (I, Function, bool);
    [I: Clone, F] TakeWhile<I, F> => (I, Function, bool);
    [I: Clone, S: Clone, F] Scan<I, S, F> => (I, S, Function);
    [I: Clone] Cloned<I> => (I, Function);
    [I: Clone] Copied<I> => (I,);
    [I: Clone] Rev<I> => (I,);
    [I: Clone] Enumerate<I> => (I, usize);
    [I: Clone] Skip<I> => (I, usize);
    [I: Clone] Take<I> => (I, usize);
    [I: Clone] StepBy<I> => (I, usize, bool);
    [I: Clone + iter::Iterator<Item: Clone>] Peekable<I> => (I, Option<Option<I::Item>>);
    [A: Clone, B: Clone] Zip<A, B> => (A, B, Option<usize>);
    [I: Clone] Cycle<I> => (I, I);
    [T: Clone] Repeat<T> => (T,);
    [F] RepeatWith<F> => (Function,);
    [F] FromFn<F> => (Function,);
    [F] OnceWith<F> => (Option<Function>,);
    [T: Clone, F] Successors<T, F> => (Option<T>, Function);
    ['a, T, P: FnMut(&T) -> bool] Split<'a, T, P> => (&'a [T], Function, bool);
    ['a, T, P: FnMut(&T) -> bool] RSplit<'a, T, P> => (&'a [T], Function, bool);
    ['a, T, P: FnMut(&T) -> bool] SplitInclusive<'a, T, P> => (&'a [T], Function, bool);
    ['a, T, P] ChunkBy<'a, T, P> => (&'a [T], Function);
    [T: Clone] Once<T> => (Option<T>,);
    [T: Clone] option::IntoIter<T> => (Option<T>,);
    [T: Clone] result::IntoIter<T> => (Option<T>,);
    ['a, T] option::Iter<'a, T> => (Option<&'a T>,);
    ['a, T] result::Iter<'a, T> => (Option<&'a T>,);
}

/// Std has dropped an iterator that has run out, so it does not clone that.
#[cube(mirror)]
fn clone_if_open<I: Clone>(iterator: &I, is_open: bool) -> I {
    if is_open { <I as Clone>::clone(iterator) } else { *iterator }
}

#[cube(mirror)]
impl<A: Clone, B: Clone> Clone for Chain<A, B> {
    fn clone(&self) -> Self {
        let (first, second, in_first, in_second) = state::<(A, B, bool, bool), _>(self);
        let first = clone_if_open::<A>(first, *in_first);
        make((first, clone_if_open::<B>(second, *in_second), *in_first, *in_second))
    }
}

#[cube(mirror)]
impl<I: Clone> Clone for Fuse<I> {
    fn clone(&self) -> Self {
        let (inner, is_open) = state::<(I, bool), _>(self);
        make((clone_if_open::<I>(inner, *is_open), *is_open))
    }
}

#[cube(mirror)]
impl<T: Clone> Clone for RepeatN<T> {
    fn clone(&self) -> Self {
        let (value, left) = state::<(T, usize), _>(self);
        make((clone_if_open::<T>(value, *left != 0), *left))
    }
}

macro_rules! flattening_clones {
    ($([$($generics:tt)*] $ty:ty => $outer:ty, $inner:ty;)*) => {$(
        #[cube(mirror)]
        impl<$($generics)*> Clone for $ty where Self: HostClone {
            fn clone(&self) -> Self {
                let (outer, current, is_open) = state::<($outer, Option<$inner>, bool), _>(self);
                let outer = clone_if_open::<$outer>(outer, *is_open);
                make((outer, <Option<$inner> as Clone>::clone(current), *is_open))
            }
        }
    )*};
}

flattening_clones! {
    [I: Clone + iter::Iterator<Item: IntoIterator<IntoIter = J>>, J: Clone] Flatten<I> => I, J;
    [I: Clone, U: IntoIterator<IntoIter: Clone>, F] FlatMap<I, U, F> => (I, Function), U::IntoIter;
}
