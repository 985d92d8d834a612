//! What each part of an expression does in the kernel.

use core::marker::PhantomData;

use cubecl::Argument;
use cubecl::compose::{Call, In, Out, Step};
use cubecl::prelude::*;

use crate::elementwise::Domain;
use crate::layout::{Operand, View};
use crate::{Binary, Comparison, Unary};

#[cube(launch)]
struct Load<'a> {
    input: View<'a, Out>,
}

#[cube]
impl<'a> Step for Load<'a> {
    fn run(&self, _: &[Line<In>], position: usize, _: usize) -> Line<Out> {
        self.input.read(position)
    }
}

pub fn load(input: &Operand) -> Call<'_> {
    Call::new::<Load<'static>>(LoadLaunch { input: input.view() }, input.dtype(), input.dtype())
}

#[cube(launch)]
struct Scalar {
    scalar: Out,
}

#[cube]
impl Step for Scalar {
    fn run(&self, _: &[Line<In>], _: usize, line_size: usize) -> Line<Out> {
        Line::splat(self.scalar, line_size)
    }
}

pub fn scalar(value: impl Element, dtype: DType) -> Call<'static> {
    Call::new::<Scalar>(Scalar { scalar: Out::cast_from(value) }, dtype, dtype)
}

#[cube(launch)]
struct Map<D, O> {
    operation: O,
    domain: PhantomData<D>,
}

#[cube]
impl<D: Domain, O: Unary<D>> Step for Map<D, O> {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        self.operation.call(operands[0]).cast()
    }
}

pub fn map<D: Domain, O: Unary<D>>(
    operation: impl Argument<O> + Send + 'static,
    dtype: DType,
) -> Call<'static> {
    Call::new::<Map<D, O>>(MapLaunch { operation, domain: PhantomData::<()> }, dtype, dtype)
}

#[cube(launch)]
struct Zip<D, O> {
    operation: O,
    domain: PhantomData<D>,
}

#[cube]
impl<D: Domain, O: Binary<D>> Step for Zip<D, O> {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        self.operation.call(operands[0], operands[1]).cast()
    }
}

pub fn zip<D: Domain, O: Binary<D>>(
    operation: impl Argument<O> + Send + 'static,
    dtype: DType,
) -> Call<'static> {
    Call::new::<Zip<D, O>>(ZipLaunch { operation, domain: PhantomData::<()> }, dtype, dtype)
}

#[cube(launch)]
struct Compare {
    comparison: Comparison,
}

#[cube]
impl Step for Compare {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        self.comparison.holds(operands[0], operands[1]).cast()
    }
}

pub fn compare(comparison: Comparison, dtype: DType) -> Call<'static> {
    Call::new::<Compare>(Compare { comparison }, dtype, DType::Bool)
}

/// A step's operands are of one type, so the mask comes in that of the values.
#[cube(launch)]
struct Choose;

#[cube]
impl Step for Choose {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        select_many(operands[0].cast::<bool>(), operands[1], operands[2]).cast()
    }
}

pub fn choose(dtype: DType) -> Call<'static> {
    Call::new::<Choose>(Choose, dtype, dtype)
}

#[cube(launch)]
struct Cast;

#[cube]
impl Step for Cast {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        operands[0].cast()
    }
}

pub fn cast(from: DType, to: DType) -> Call<'static> {
    Call::new::<Cast>(Cast, from, to)
}
