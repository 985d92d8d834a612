//! `Result`.

use core::result;

use super::functions::make;
use super::{Clone, Default};
use crate::cube;

#[cube(extension = ResultMethods<T, E>: Sized)]
impl<T, E> Result<T, E> {
    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        matches!(self, Err(_))
    }

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.ok().is_some_and(test)
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        self.err().is_some_and(test)
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn as_mut(&mut self) -> Result<&mut T, &mut E> {
        make(self.as_ref())
    }

    fn iter(&self) -> result::Iter<'_, T> {
        make((self.as_ref().ok(),))
    }

    fn iter_mut(&mut self) -> result::IterMut<'_, T> {
        make(self.iter())
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Result<U, E> {
        self.and_then(|value| Ok(function(value)))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, function: F) -> U {
        self.ok().map_or(default, function)
    }

    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, default: D, function: F) -> U {
        self.map(function).unwrap_or_else(default)
    }

    fn map_err<U, F: FnOnce(E) -> U>(self, function: F) -> Result<T, U> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(function(error)),
        }
    }

    fn inspect<F: FnOnce(&T)>(self, look: F) -> Self {
        self.as_ref().ok().map(look);
        self
    }

    fn inspect_err<F: FnOnce(&E)>(self, look: F) -> Self {
        self.as_ref().err().map(look);
        self
    }

    fn and<U>(self, other: Result<U, E>) -> Result<U, E> {
        self.and_then(|_| other)
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, function: F) -> Result<U, E> {
        function(self?)
    }

    fn or<F>(self, other: Result<T, F>) -> Result<T, F> {
        self.or_else(|_| other)
    }

    fn or_else<F, O: FnOnce(E) -> Result<T, F>>(self, other: O) -> Result<T, F> {
        self.map_or_else(other, Ok)
    }

    fn expect_err(self, message: &str) -> E {
        self.map_or_else(|error| error, |value| panic!("{message}: {value:?}"))
    }

    fn unwrap_err(self) -> E {
        self.expect_err("called `Result::unwrap_err()` on an `Ok` value")
    }

    fn unwrap_err_unchecked(self) -> E {
        self.unwrap_err()
    }

    fn unwrap_unchecked(self) -> T {
        self.unwrap()
    }

    fn expect(self, message: &str) -> T {
        self.unwrap_or_else(|error| panic!("{message}: {error:?}"))
    }

    fn unwrap(self) -> T {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }

    fn unwrap_or(self, default: T) -> T {
        self.ok().unwrap_or(default)
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, default: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => default(error),
        }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.ok().unwrap_or_default()
    }
}

#[cube(extension = ResultOfRef<T, E>: Sized)]
impl<T, E> Result<&T, E> {
    fn copied(self) -> Result<T, E> {
        self.map(|value| *value)
    }

    fn cloned(self) -> Result<T, E>
    where
        T: Clone,
    {
        self.map(|value| T::clone(value))
    }
}

#[cube(extension = ResultOfMut<T, E>: Sized)]
impl<T, E> Result<&mut T, E> {
    fn copied(self) -> Result<T, E> {
        self.map(|value| *value)
    }

    fn cloned(self) -> Result<T, E>
    where
        T: Clone,
    {
        self.map(|value| T::clone(value))
    }
}

#[cube(extension = ResultOfOption<T, E>: Sized)]
impl<T, E> Result<Option<T>, E> {
    fn transpose(self) -> Option<Result<T, E>> {
        self.map_or_else(|error| Some(Err(error)), |option| option.map(Ok))
    }
}

#[cube(extension = ResultOfResult<T, E>: Sized)]
impl<T, E> Result<Result<T, E>, E> {
    fn flatten(self) -> Result<T, E> {
        self?
    }
}
