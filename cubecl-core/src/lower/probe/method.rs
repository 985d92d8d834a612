//! Has rustc prove that `x.m()` calls the method whose companion it found.
//!
//! rustc dereferences the type of `x` step by step. At each step `T` it looks for a method that
//! takes a `T`, then a `&T`, then a `&mut T`, and at each of these *positions* an inherent method
//! comes before a trait's. Only `#[cube]` methods have companions, so any other that comes earlier
//! would run on the host alone. The dead copy rules that out in two parts.
//!
//! **Earlier positions.** It calls `m` at each of them with a *decoy* in scope: a local trait that
//! gives every type a method `m`. A real method there is ambiguous or gives another result than
//! [`NoMethodComesBefore`], and either fails to compile.
//!
//! **The same position.** No type tells an inherent method from the trait's that it hides, but two
//! lints do. `#[cube]` marks a trait's methods as deprecated in the future, which is silent by
//! default, and the call is expected to raise that lint. std's methods cannot be marked, so the
//! call must instead use an import of [`std_traits`], unless its companion is found through a bound,
//! where nothing can hide it. `cube_vouch` satisfies whichever of the
//! lints do not apply.

use core::ops::{self, Deref, DerefMut};

use super::{Companion, Probe, Signature, never};
use crate::{Array, SharedMemory, Tensor, mirror};

/// What a decoy returns. rustc's error quotes the name.
pub struct NoMethodComesBefore;

#[diagnostic::on_unimplemented(
    message = "the method that Rust calls here is not `#[cube]`",
    note = "put `#[cube]` on it, or call the one that you mean by its path: `Type::method(x)`"
)]
pub trait IsDecoy {}

impl IsDecoy for NoMethodComesBefore {}

pub fn decoys(_: impl IsDecoy, _: impl IsDecoy, _: impl IsDecoy) {}

pub fn decoy(_: impl IsDecoy) {}

/// The positions that come before the one where a `Self` is passed as a `Receiver`. `None` is a
/// type that always finds the decoy, and fills the places that are not needed. `Route` keeps apart
/// the impls that go through a user's `Deref`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot pass a `{Self}` to a method of `{Receiver}`",
    note = "a method is found through references, arrays, cubecl's containers and `#[cube]` \
            impls of `Deref`, in at most three steps; dereference the value with `*`"
)]
pub trait Reaches<Receiver, None, Route = ()> {
    /// The steps that are passed over whole.
    type First: ?Sized;
    type Second: ?Sized;
    type Third: ?Sized;
    /// The last step, if it is borrowed with `&`, and so passed over by value.
    type Borrowed: ?Sized;
    /// The last step, if it is borrowed with `&mut`, and so passed over by value and by `&`.
    type BorrowedMut: ?Sized;
}

macro_rules! reaches {
    // The last step is a reference that is passed as it is, or any type that is borrowed.
    ($generics:tt $from:ty => $last:ty; $steps:tt) => {
        reaches!(@impl $generics $from => &$last; $steps $last, None);
        reaches!(@impl $generics $from => &mut $last; $steps None, $last);
    };
    (@impl [$($generics:tt)*] $from:ty => $receiver:ty; [$first:ty, $second:ty, $third:ty] $borrowed:ty, $mutably:ty) => {
        impl<'a, 'b, 'c, None, $($generics)*> Reaches<$receiver, None> for $from {
            type First = $first;
            type Second = $second;
            type Third = $third;
            type Borrowed = $borrowed;
            type BorrowedMut = $mutably;
        }
    };
}

macro_rules! by_value {
    ($($from:ty: $steps:tt)*) => {$(reaches!(@impl [T] $from => T; $steps None, None);)*};
}

// `T` may be a reference itself, so these also cover a `&U` that is found inside a `&&U`.
by_value! {
    T: [None, None, None]
    &'a T: [Self, None, None]
    &'a mut T: [Self, None, None]
    &'a &'b T: [Self, &'b T, None]
    &'a &'b mut T: [Self, &'b mut T, None]
    &'a mut &'b T: [Self, &'b T, None]
    &'a mut &'b mut T: [Self, &'b mut T, None]
    &'a &'b &'c T: [Self, &'b &'c T, &'c T]
    &'a &'b &'c mut T: [Self, &'b &'c mut T, &'c mut T]
    &'a &'b mut &'c T: [Self, &'b mut &'c T, &'c T]
    &'a &'b mut &'c mut T: [Self, &'b mut &'c mut T, &'c mut T]
    &'a mut &'b &'c T: [Self, &'b &'c T, &'c T]
    &'a mut &'b &'c mut T: [Self, &'b &'c mut T, &'c mut T]
    &'a mut &'b mut &'c T: [Self, &'b mut &'c T, &'c T]
    &'a mut &'b mut &'c mut T: [Self, &'b mut &'c mut T, &'c mut T]
}

reaches!([T: ?Sized] T => T; [None, None, None]);

macro_rules! reborrowed {
    ($($from:ty: $steps:tt)*) => {$(reaches!(@impl [T: ?Sized] $from => &T; $steps T, None);)*};
}

reborrowed! {
    &'a mut T: [Self, None, None]
    &'a &'b mut T: [Self, &'b mut T, None]
    &'a mut &'b mut T: [Self, &'b mut T, None]
    &'a &'b &'c mut T: [Self, &'b &'c mut T, &'c mut T]
    &'a &'b mut &'c mut T: [Self, &'b mut &'c mut T, &'c mut T]
    &'a mut &'b &'c mut T: [Self, &'b &'c mut T, &'c mut T]
    &'a mut &'b mut &'c mut T: [Self, &'b mut &'c mut T, &'c mut T]
}

macro_rules! sequences {
    ($($generics:tt $ty:ty;)*) => {$(
        reaches!($generics $ty => [T]; [$ty, None, None]);
        reaches!($generics &'a $ty => [T]; [Self, $ty, None]);
        reaches!($generics &'a mut $ty => [T]; [Self, $ty, None]);
        reaches!($generics &'a &'b $ty => [T]; [Self, &'b $ty, $ty]);
        reaches!($generics &'a &'b mut $ty => [T]; [Self, &'b mut $ty, $ty]);
        reaches!($generics &'a mut &'b $ty => [T]; [Self, &'b $ty, $ty]);
        reaches!($generics &'a mut &'b mut $ty => [T]; [Self, &'b mut $ty, $ty]);
    )*};
}

sequences!([T, const N: usize] [T; N]; [T] Array<T>; [T] SharedMemory<T>; [T] Tensor<T>;);

/// The ways through users' impls of `Deref`, each with a number of its own.
pub struct Dereferenced<const FROM: u8, const TO: u8, const PASSING: u8>;

macro_rules! overloaded {
    ($id:literal $from:ty: $($step:ty),*) => {
        overloaded!(@to $id 0 [W: mirror::Deref] $from => W::Target; $($step,)* W, None, None);
        overloaded!(@value $id $from; $($step,)* W, None, None);
    };
    (@twice $id:literal $from:ty: $($step:ty),*) => {
        overloaded!($id $from: $($step),*);
        overloaded!(@to $id 1 [W: mirror::Deref<Target = [T; N]>, T, const N: usize] $from => [T]; $($step,)* W, [T; N], None);
        overloaded!(@to $id 2 [W: mirror::Deref<Target = U>, U: mirror::Deref] $from => U::Target; $($step,)* W, U, None);
    };
    (@value $id:literal $from:ty; $first:ty, $second:ty, $third:ty $(, $none:ty)*) => {
        overloaded!(@impl [$id, 0, 2] [W: mirror::Deref<Target = T>, T] $from => T, 'c; [$first, $second, $third] None, None,);
    };
    (@to $id:literal $to:literal $generics:tt $from:ty => $last:ty; $first:ty, $second:ty, $third:ty $(, $none:ty)*) => {
        overloaded!(@impl [$id, $to, 0] $generics $from => &'c $last, 'c; [$first, $second, $third] $last, None, $last: 'c);
        overloaded!(@impl [$id, $to, 1] $generics $from => &'c mut $last, 'c; [$first, $second, $third] None, $last, $last: 'c);
    };
    (@impl [$($route:literal),*] [$($generics:tt)*] $from:ty => $receiver:ty, $life:lifetime; [$first:ty, $second:ty, $third:ty] $borrowed:ty, $mutably:ty, $($bound:tt)*) => {
        impl<'a, 'b, $life, None, $($generics)*> Reaches<$receiver, None, Dereferenced<$($route),*>> for $from
        where
            $($bound)*
        {
            type First = $first;
            type Second = $second;
            type Third = $third;
            type Borrowed = $borrowed;
            type BorrowedMut = $mutably;
        }
    };
}

overloaded!(@twice 0 W:);
overloaded!(@twice 1 &'a W: Self);
overloaded!(@twice 2 &'a mut W: Self);
overloaded!(3 &'a &'b W: Self, &'b W);
overloaded!(4 &'a &'b mut W: Self, &'b mut W);
overloaded!(5 &'a mut &'b mut W: Self, &'b mut W);

/// What [`Reaches`] lists, as values for the dead copy to call decoys on.
type Earlier<'a, First, Second, Third, Borrowed, BorrowedMut, None> =
    (&'a First, &'a Second, &'a Third, Probe<Borrowed, None>, &'a BorrowedMut);

impl<Origin, Receiver, L> Companion<Origin, Receiver, L> {
    #[allow(clippy::type_complexity)]
    pub fn earlier<X: Reaches<Receiver, None, Route> + ?Sized, None, Route>(
        self,
        _: &X,
        _: Probe<None>,
    ) -> Earlier<'_, X::First, X::Second, X::Third, X::Borrowed, X::BorrowedMut, None> {
        never()
    }

    pub fn receiver(self) -> Receiver {
        never()
    }
}

/// Nothing takes an unsized type by value, not even a decoy. Method resolution prefers this to
/// [`UnsizedStep`].
impl<A, None> Probe<A, None> {
    pub fn cube_by_value(self) -> A {
        never()
    }
}

pub trait UnsizedStep<None> {
    fn cube_by_value(&self) -> None {
        never()
    }
}

impl<A: ?Sized, None> UnsizedStep<None> for Probe<A, None> {}

/// The origin of a trait's method that `#[cube]` has marked.
pub struct Marked;
/// The origin of a method of one of std's traits, unless it is found through a bound.
pub struct StdTrait;
/// The origin of any other method. Nothing at its own position can come before it.
pub struct Direct;

impl<Receiver, L> Companion<StdTrait, Receiver, L> {
    /// Leaves it to the call to use the import.
    #[deprecated(since = "TBD")]
    pub fn cube_vouch(self) {}
}

/// The traits of std that have mirrors, and the decoys of the [`number_traits`].
pub mod std_traits {
    pub use core::clone::Clone as _;
    pub use core::cmp::{Ord as _, PartialEq as _, PartialOrd as _};
    pub use core::convert::{AsMut as _, AsRef as _, Into as _, TryInto as _};
    pub use core::hash::Hasher as _;
    pub use core::iter::{
        DoubleEndedIterator as _, ExactSizeIterator as _, Extend as _, IntoIterator as _,
        Iterator as _,
    };
    pub use core::ops::{
        Add as _, AddAssign as _, BitAnd as _, BitAndAssign as _, BitOr as _, BitOrAssign as _,
        BitXor as _, BitXorAssign as _, Deref as _, DerefMut as _, Div as _, DivAssign as _,
        Index as _, IndexMut as _, Mul as _, MulAssign as _, Neg as _, Not as _, Rem as _,
        RemAssign as _, Shl as _, ShlAssign as _, Shr as _, ShrAssign as _, Sub as _,
        SubAssign as _,
    };

    pub use super::{VouchForBoth as _, VouchForImport as _};
    #[cfg(feature = "glam")]
    pub use crate::mirror::glam::swizzle::decoys::*;
    pub use crate::mirror::number::{ImportFloat as _, ImportInt as _, ImportNumeric as _};
}

/// Uses the import, and leaves it to the call to raise `deprecated_in_future`.
pub trait VouchForImport: Sized {
    // Such builds have no marks.
    #[cfg_attr(any(docsrs, miri), deprecated(since = "TBD"))]
    fn cube_vouch(self) {}
}

impl<Receiver, L> VouchForImport for Companion<Marked, Receiver, L> {}

pub trait VouchForBoth: Sized {
    #[deprecated(since = "TBD")]
    fn cube_vouch(self) {}
}

impl<Receiver, L> VouchForBoth for Companion<Direct, Receiver, L> {}

/// The traits whose companions also stand for the inherent methods of numbers, and so are in scope
/// in every search for one, whether or not they are on the host. If the host calls a method at a later
/// position, their decoys come before it. If it calls another trait's at the same position, a second
/// call with these in scope is ambiguous.
pub mod number_traits {
    #[cfg(feature = "glam")]
    pub use glam::{Vec2Swizzles as _, Vec3Swizzles as _, Vec4Swizzles as _};

    pub use crate::{Element as _, Float as _, Int as _, Numeric as _};
}

/// Tells whether the user has imported `Hasher` or an operator's trait, as `x.add(y)` means it only then.
///
/// The dead copy looks for the companion twice, with and without the operators' mirrors, and the
/// search that does not apply is made on [`Skipped`].
pub struct Operators;
pub struct Imported;
pub struct NotImported;
pub struct Skipped;

impl Deref for Operators {
    type Target = NotImported;

    fn deref(&self) -> &NotImported {
        never()
    }
}

impl DerefMut for Operators {
    fn deref_mut(&mut self) -> &mut NotImported {
        never()
    }
}

impl core::hash::Hasher for Operators {
    fn finish(&self) -> u64 {
        never()
    }

    fn write(&mut self, _: &[u8]) {}
}

impl ops::Index<Probe<Imported>> for Operators {
    type Output = ();

    fn index(&self, _: Probe<Imported>) -> &() {
        &()
    }
}

impl ops::IndexMut<Probe<Imported>> for Operators {
    fn index_mut(&mut self, _: Probe<Imported>) -> &mut () {
        never()
    }
}

/// Turns what `Hasher::finish` or a `Deref` gives into the answer.
pub trait IsImported: Sized {
    fn cube_imported(self) -> Imported {
        Imported
    }
}

impl IsImported for u64 {}
impl IsImported for &NotImported {}
impl IsImported for &mut NotImported {}

#[allow(clippy::should_implement_trait)]
impl NotImported {
    pub fn deref(&self) -> Self {
        Self
    }

    pub fn deref_mut(&self) -> Self {
        Self
    }

    pub fn index(&self, _: Probe<Self>) {}

    pub fn index_mut(&self, _: Probe<Self>) {}

    pub fn finish(&self) -> Self {
        Self
    }

    pub fn cube_imported(self) -> Self {
        self
    }
}

impl Probe<Imported> {
    pub fn route<X: ?Sized>(self, receiver: &X) -> (&X, &Skipped) {
        (receiver, &Skipped)
    }

    pub fn choose<C>(self, with_mirrors: C, _: Skipped) -> C {
        with_mirrors
    }
}

impl Probe<NotImported> {
    pub fn route<X: ?Sized>(self, receiver: &X) -> (&Skipped, &X) {
        (&Skipped, receiver)
    }

    pub fn choose<C>(self, _: Skipped, without_mirrors: C) -> C {
        without_mirrors
    }
}

macro_rules! operators {
    (
        unary { $($unary:ident $method:ident $companion:ident)* }
        binary { $($binary:ident $apply:ident $applied:ident $assignment:ident $assign:ident $assigned:ident)* }
    ) => {
        $(impl ops::$unary for Operators {
            type Output = Imported;

            fn $method(self) -> Imported {
                Imported
            }
        })*

        $(impl ops::$binary<Probe<Imported>> for Operators {
            type Output = ();

            fn $apply(self, _: Probe<Imported>) {}
        }

        impl ops::$assignment<Probe<Imported>> for Operators {
            fn $assign(&mut self, _: Probe<Imported>) {}
        })*

        #[allow(clippy::should_implement_trait)]
        impl NotImported {
            $(pub fn $method(&self) -> Self { Self })*
            $(pub fn $apply(&self, _: Probe<Self>) {} pub fn $assign(&self, _: Probe<Self>) {})*
        }

        operators!(@skipped $($companion)* $($applied $assigned)*);
    };
    (@skipped $($companion:ident)*) => {
        impl Skipped {
            $(pub fn $companion<P, R>(self, _: Signature<P, R>) -> Self { self })*
        }
    };
}

operators! {
    unary { Neg neg cube_version_of_neg Not not cube_version_of_not }
    binary {
        Add add cube_version_of_add AddAssign add_assign cube_version_of_add_assign
        Sub sub cube_version_of_sub SubAssign sub_assign cube_version_of_sub_assign
        Mul mul cube_version_of_mul MulAssign mul_assign cube_version_of_mul_assign
        Div div cube_version_of_div DivAssign div_assign cube_version_of_div_assign
        Rem rem cube_version_of_rem RemAssign rem_assign cube_version_of_rem_assign
        BitAnd bitand cube_version_of_bitand BitAndAssign bitand_assign cube_version_of_bitand_assign
        BitOr bitor cube_version_of_bitor BitOrAssign bitor_assign cube_version_of_bitor_assign
        BitXor bitxor cube_version_of_bitxor BitXorAssign bitxor_assign cube_version_of_bitxor_assign
        Shl shl cube_version_of_shl ShlAssign shl_assign cube_version_of_shl_assign
        Shr shr cube_version_of_shr ShrAssign shr_assign cube_version_of_shr_assign
    }
}

operators! {
    @skipped cube_version_of_deref cube_version_of_deref_mut cube_version_of_index cube_version_of_index_mut
    cube_version_of_finish cube_version_of_write
    cube_version_of_write_u8 cube_version_of_write_i8
    cube_version_of_write_u16 cube_version_of_write_i16
    cube_version_of_write_u32 cube_version_of_write_i32
    cube_version_of_write_u64 cube_version_of_write_i64
    cube_version_of_write_u128 cube_version_of_write_i128
    cube_version_of_write_usize cube_version_of_write_isize
}
