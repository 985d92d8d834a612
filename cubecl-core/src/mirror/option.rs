//! `Option`, and iterating over it or a `Result`.

use core::option;

use super::functions::{make, replace};
use super::{Clone, Default, IntoIterator};
use crate::{cube, select};

#[cube(extension = OptionMethods<T>: Sized)]
impl<T> Option<T> {
    fn is_some(&self) -> bool {
        matches!(self, Some(_))
    }

    fn is_none(&self) -> bool {
        matches!(self, None)
    }

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn expect(self, message: &str) -> T {
        if let Some(value) = self { value } else { panic!("{message}") }
    }

    fn unwrap(self) -> T {
        self.expect("called `Option::unwrap()` on a `None` value")
    }

    fn unwrap_unchecked(self) -> T {
        self.unwrap()
    }

    fn unwrap_or(self, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }

    fn unwrap_or_else<F: FnOnce() -> T>(self, default: F) -> T {
        if let Some(value) = self { value } else { default() }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.unwrap_or_else(T::default)
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Option<U> {
        if let Some(value) = self { Some(function(value)) } else { None }
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, function: F) -> U {
        if let Some(value) = self { function(value) } else { default }
    }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, default: D, function: F) -> U {
        if let Some(value) = self { function(value) } else { default() }
    }

    fn inspect<F: FnOnce(&T)>(self, look: F) -> Self {
        self.as_ref().map(look);
        self
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        self.map_or(Err(error), Ok)
    }

    fn ok_or_else<E, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        self.map_or_else(|| Err(error()), Ok)
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        select(self.is_some(), other, None)
    }

    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, function: F) -> Option<U> {
        self.map_or(None, function)
    }

    fn filter<P: FnOnce(&T) -> bool>(self, test: P) -> Self {
        self.and_then(|value| test(&value).then_some(value))
    }

    fn or(self, other: Self) -> Self {
        select(self.is_some(), self, other)
    }

    fn or_else<F: FnOnce() -> Self>(self, other: F) -> Self {
        if self.is_some() { self } else { other() }
    }

    fn xor(self, other: Self) -> Self {
        select(self.is_some() == other.is_some(), None, self.or(other))
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn take(&mut self) -> Self {
        replace(self, None)
    }

    fn take_if<P: FnOnce(&mut T) -> bool>(&mut self, test: P) -> Self {
        if self.as_mut().is_some_and(test) { self.take() } else { None }
    }

    fn replace(&mut self, value: T) -> Self {
        replace(self, Some(value))
    }

    fn insert(&mut self, value: T) -> &mut T {
        *self = Some(value);
        self.as_mut().unwrap()
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.get_or_insert_with(|| value)
    }

    fn get_or_insert_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.get_or_insert_with(T::default)
    }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, value: F) -> &mut T {
        if self.is_none() {
            *self = Some(value());
        }
        self.as_mut().unwrap()
    }

    fn iter(&self) -> option::Iter<'_, T> {
        make((self.as_ref(),))
    }

    fn iter_mut(&mut self) -> option::IterMut<'_, T> {
        make((self.as_mut(),))
    }
}

#[cube(extension = OptionOfRef<T>: Sized)]
impl<T> Option<&T> {
    fn copied(self) -> Option<T> {
        self.map(|value| *value)
    }

    fn cloned(self) -> Option<T>
    where
        T: Clone,
    {
        self.map(T::clone)
    }
}

#[cube(extension = OptionOfOption<T>: Sized)]
impl<T> Option<Option<T>> {
    fn flatten(self) -> Option<T> {
        self.unwrap_or(None)
    }
}

#[cube(extension = OptionOfMut<T>: Sized)]
impl<T> Option<&mut T> {
    fn copied(self) -> Option<T> {
        self.map(|value| *value)
    }

    fn cloned(self) -> Option<T>
    where
        T: Clone,
    {
        self.map(|value| T::clone(value))
    }
}

#[cube(extension = OptionOfPair<T, U>: Sized)]
impl<T, U> Option<(T, U)> {
    fn unzip(self) -> (Option<T>, Option<U>) {
        (self.map(|pair| pair.0), self.map(|pair| pair.1))
    }
}

#[cube(extension = OptionOfResult<T, E>: Sized)]
impl<T, E> Option<Result<T, E>> {
    fn transpose(self) -> Result<Option<T>, E> {
        self.map_or(Ok(None), |result| result.map(Some))
    }
}

macro_rules! into_iterators {
    ($([$($generics:tt)*] $ty:ty, |$value:ident| $item:expr;)*) => {$(
        #[cube(mirror)]
        impl<$($generics)*> IntoIterator for $ty {
            fn into_iter(self) -> Self::IntoIter {
                let $value = self;
                make(($item,))
            }
        }
    )*};
}

into_iterators! {
    [T] Option<T>, |option| option;
    [T] &Option<T>, |option| option.as_ref();
    [T] &mut Option<T>, |option| option.as_mut();
    [T, E] Result<T, E>, |result| result.ok();
    [T, E] &Result<T, E>, |result| result.as_ref().ok();
    [T, E] &mut Result<T, E>, |result| result.as_mut().ok();
}
