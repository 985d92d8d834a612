//! Users' impls of `Deref` and `Index`.
//!
//! rustc dereferences in too many places to probe each. So a type's [`Shape`](crate::lower::syntax::Shape)
//! tells how it dereferences, and the lowering does that wherever a value is not what is needed there.
//! An index is probed, as a type may take several kinds.
//!
//! The questions here have tiers. Each tier answers if its bound holds, and else dereferences to the
//! next, where method resolution goes on.

use core::any::type_name;
use core::marker::PhantomData;
use core::ops;

use super::{Probe, Site, Target, target};
use crate::mirror;

/// Who can name a struct's field. To other code, that name means a field of the target.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldScope {
    Everywhere,
    Crate,
    /// Some module around the struct's own.
    Ancestor,
    Module,
}

/// What a type's `*` or `[]` calls.
#[derive(Clone, Copy, PartialEq)]
pub struct Overload {
    pub(crate) shared: Target,
    /// `None` if the type has no mutable form, or has it without `#[cube]`.
    pub(crate) mutable: Option<Target>,
    pub(crate) has_mutable: bool,
}

#[derive(Clone, Copy)]
pub struct Dereferences {
    pub(crate) overload: Overload,
    pub(crate) ty: &'static str,
    pub(crate) module: &'static str,
    pub(crate) fields: &'static [FieldScope],
}

/// A question about an `A` and a `B`, of the kind `Q`.
pub struct Tier<Q, A: ?Sized, B, const N: u8>(PhantomData<(Q, *mut A, *mut B)>);

impl<Q, A: ?Sized, B, const N: u8> Tier<Q, A, B, N> {
    pub(super) const NEW: Self = Self(PhantomData);
}

macro_rules! tiers {
    ($($from:literal $to:literal,)*) => {$(
        impl<Q: 'static, A: ?Sized, B> ops::Deref for Tier<Q, A, B, $from> {
            type Target = Tier<Q, A, B, $to>;

            fn deref(&self) -> &Self::Target {
                &Tier::NEW
            }
        }
    )*};
}

tiers!(0 1, 1 2, 2 3,);

pub struct HowToDereference;
pub struct HowToIndex;

#[diagnostic::on_unimplemented(
    message = "`{Self}` implements `Deref`, but not every `{Whole}` does",
    note = "a `#[cube]` type dereferences with all of its arguments or with none"
)]
pub trait DereferencesLike<Whole: ?Sized> {}

impl<T: ?Sized> DereferencesLike<T> for T {}

impl<A: ?Sized, B> Probe<A, B> {
    pub fn is_about<Whole: ?Sized>(self)
    where
        A: DereferencesLike<Whole>,
    {
    }

    pub fn overloads(self) -> Tier<HowToDereference, A, (), 0> {
        Tier::NEW
    }

    pub fn index(self, index: B) -> B {
        index
    }

    pub fn indexed(self) -> Tier<HowToIndex, A, B, 0> {
        Tier::NEW
    }
}

type Fields = &'static [FieldScope];

fn dereferences<A: mirror::Deref + ?Sized>(
    mutable: Option<Target>,
    module: &'static str,
    fields: Fields,
) -> Option<Dereferences> {
    let shared = target(A::cube_lowering_of_deref);
    let overload = Overload { shared, mutable, has_mutable: mutable.is_some() };
    Some(Dereferences { overload, ty: type_name::<A>(), module, fields })
}

impl<A: ops::DerefMut + ?Sized> Tier<HowToDereference, A, (), 0> {
    pub fn cube_dereferences(&self, module: &'static str, fields: Fields) -> Option<Dereferences>
    where
        A: mirror::DerefMut,
    {
        dereferences::<A>(Some(target(A::cube_lowering_of_deref_mut)), module, fields)
    }
}

impl<A: ops::Deref + ?Sized> Tier<HowToDereference, A, (), 1> {
    pub fn cube_dereferences(&self, module: &'static str, fields: Fields) -> Option<Dereferences>
    where
        A: mirror::Deref,
    {
        dereferences::<A>(None, module, fields)
    }
}

impl<A: ?Sized> Tier<HowToDereference, A, (), 2> {
    pub fn cube_dereferences(&self, _: &'static str, _: Fields) -> Option<Dereferences> {
        None
    }
}

/// How `a[b]` finds its element.
#[derive(Clone, Copy, PartialEq)]
pub enum Indexing {
    /// In a sequence, which `a` is or dereferences to.
    Builtin,
    /// By an impl of the type with this name, which `a` is or dereferences to.
    Overloaded(&'static str, Overload),
    /// By an impl that has no mirror here. That is right only if `a` is a sequence itself.
    Unknown,
}

fn indexing<A: mirror::Index<B> + ?Sized, B>(mutable: Option<Target>, has_mutable: bool) -> Site {
    let overload = Overload { shared: target(A::cube_lowering_of_index), mutable, has_mutable };
    Site::Indexing(match A::CUBE_IS_SEQUENCE {
        true => Indexing::Builtin,
        false => Indexing::Overloaded(type_name::<A>(), overload),
    })
}

impl<A: mirror::IndexMut<B> + ?Sized, B> Tier<HowToIndex, A, B, 0> {
    pub fn cube_indexing(&self) -> Site {
        indexing::<A, B>(Some(target(A::cube_lowering_of_index_mut)), true)
    }
}

impl<A: ops::IndexMut<B> + mirror::Index<B> + ?Sized, B> Tier<HowToIndex, A, B, 1> {
    pub fn cube_indexing(&self) -> Site {
        indexing::<A, B>(None, true)
    }
}

impl<A: mirror::Index<B> + ?Sized, B> Tier<HowToIndex, A, B, 2> {
    pub fn cube_indexing(&self) -> Site {
        indexing::<A, B>(None, false)
    }
}

impl<A: ops::Index<B> + ?Sized, B> Tier<HowToIndex, A, B, 3> {
    pub fn cube_indexing(&self) -> Site {
        Site::Indexing(Indexing::Unknown)
    }
}

/// As rustc does, the search goes on with what a type dereferences to.
impl<A: ops::Deref + ?Sized, B> ops::Deref for Tier<HowToIndex, A, B, 3> {
    type Target = Tier<HowToIndex, A::Target, B, 0>;

    fn deref(&self) -> &Self::Target {
        &Tier::NEW
    }
}
