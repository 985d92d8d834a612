//! What the host can pass for a kernel's parameter: the trait, and scalars and their compounds.

use core::marker::PhantomData;
use core::num::{Saturating, Wrapping};
use core::ops::Range;

use cubecl_ir::{Compare, DType, Operand, eval};

use super::Launch;
use crate::hardware::containers::container;
use crate::lower::{Flow, Int128, Kind, Lowerer, Value, shapes};
use crate::mirror::element::ScalarType;
use crate::{Array, CubeType, Element};

/// A host value that can be passed for a kernel's parameter of type `P`.
///
/// | Parameter | Argument |
/// | --- | --- |
/// | `&[T]`, `&Array<T>` | `&buffer`, `buffer.slice(range)`, `&handle` if it is contiguous |
/// | `&mut [T]`, `&mut Array<T>`, or either kind of `Atomic<T>` | `&mut buffer`, `buffer.slice_mut(range)`, `&mut handle` |
/// | `&Atomic<T>` | `&mut buffer` or `buffer.slice_mut(range)`, of one element |
/// | `&Tensor<T>`, `&mut Tensor<T>` | `&handle`, `&mut handle` |
/// | any of these of `Line<T>` | `.lines(width)`, `.lines_mut(width)` |
/// | a scalar | its value |
/// | an `Option`, range, `Wrapping`, `Saturating`, tuple or array of these | the same of arguments |
/// | an `Array` of these, by value | `Array::from(vec)` of arguments, however many |
/// | a `#[cube(launch)]` struct or enum, or a reference to one | the same, or for a struct with references its twin, `NameLaunch` |
///
/// Which variant an `Option` or an enum is, a tensor's rank, and the length of an `Array` passed by
/// value are part of the kernel's identity.
/// `#[cube(launch)]` implements this trait; name it to pass an argument on to a launch.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be passed for a kernel parameter of type `{P}`",
    note = "pass `&buffer` or `&mut buffer` for a slice, `.lines(n)` or `.lines_mut(n)` for lines, \
            and a `TensorHandle` for a tensor",
    note = "a struct in a buffer needs `#[cube]`; one that is passed itself needs \
            `#[cube(launch)]`, and so does the type of each of its fields"
)]
pub trait Argument<P, Mode = SameElement>: Sync {
    /// Passes the buffers and scalars, and whatever else [`Argument::declare`] depends on.
    #[doc(hidden)]
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>);

    /// Declares the same buffers and scalars in the same order, and gives the parameter.
    #[doc(hidden)]
    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow;
}

/// The mode in which an argument's element type is the parameter's.
pub struct SameElement;

/// The mode for parameters whose type `#[define]` chooses, which can only be checked at launch.
pub struct AnyElement;

/// The mode `Self` lets elements of type `Host` be passed for those of type `T`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes elements of `{T}`, and these are `{Host}`"
)]
pub trait Allows<T, Host> {
    /// The two types, if they may differ.
    const TYPES: Option<(ScalarType, ScalarType)>;
}

impl<T> Allows<T, T> for SameElement {
    const TYPES: Option<(ScalarType, ScalarType)> = None;
}

impl<T: Element, Host: Element> Allows<T, Host> for AnyElement {
    const TYPES: Option<(ScalarType, ScalarType)> = Some((T::TYPE, Host::TYPE));
}

/// Declares a parameter that counts elements in memory.
pub(crate) fn declare_size(cx: &mut Lowerer, name: String) -> Operand {
    let size = cx.ir.param(name, cx.ir.kernel().address);
    // This lets sums and products of sizes be known not to wrap.
    if cx.ir.kernel().address == DType::U64 {
        let is_addressable = cx.ir.compare(Compare::Lt, size, cx.ir.address(1 << 63));
        cx.ir.assume(is_addressable, true);
    }
    size
}

#[diagnostic::do_not_recommend]
impl<T: Element, Host: Element, M: Allows<T, Host>> Argument<T, M> for Host {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        match (T::TYPE, Host::TYPE) {
            (ScalarType::Int128 { .. }, _) => {
                let bits: u128 = self.convert();
                return [bits as u64, (bits >> 64) as u64]
                    .into_iter()
                    .for_each(|half| launch.inner.scalar(half));
            }
            (_, ScalarType::Int128 { .. }) => {
                return launch.reject(name, "`#[define]` cannot choose a 128-bit type".into());
            }
            _ => {}
        }
        let value = self.to_constant();
        let passed = launch.dtype(T::TYPE).map_or(value, |ty| eval::cast(value, ty));
        if passed.ty().is_int() && value.ty().is_int() && passed.to_int() != value.to_int() {
            launch.reject(
                name,
                format!("{self} does not fit `{}`, its type in this launch", passed.ty()),
            );
        }
        launch.inner.scalar(passed.bits());
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        if let ScalarType::Int128 { is_signed } = T::TYPE {
            let [low, high] =
                ["low", "high"].map(|half| cx.ir.param(format!("{name}_{half}"), DType::U64));
            return Ok(Int128 { low, high, is_signed }.value());
        }
        let value = cx.ir.param(name, cx.dtype(T::TYPE)?);
        cx.ir.name(value, name);
        Ok(value.into())
    }
}

impl<P, M, A: Argument<P, M>> Argument<Option<P>, M> for Option<A> {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        launch.identify(self.is_some());
        self.iter().for_each(|argument| argument.bind(name, launch));
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        let payload =
            self.iter().map(|argument| argument.declare(name, cx)).collect::<Flow<_>>()?;
        Ok(Value::construct(shapes::OPTION, self.is_some().into(), payload))
    }
}

impl<P, M, A: Argument<P, M>> Argument<Range<P>, M> for Range<A> {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        self.start.bind(name, launch);
        self.end.bind(name, launch);
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        let ends = vec![self.start.declare(name, cx)?, self.end.declare(name, cx)?];
        Ok(Value::construct(shapes::RANGE, 0, ends))
    }
}

macro_rules! wrappers {
    ($($wrapper:ident $shape:ident)*) => {$(
        impl<P, M, A: Argument<P, M>> Argument<$wrapper<P>, M> for $wrapper<A> {
            fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                self.0.bind(name, launch);
            }

            fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                Ok(Value::construct(shapes::$shape, 0, vec![self.0.declare(name, cx)?]))
            }
        }
    )*};
}

wrappers!(Wrapping WRAPPING Saturating SATURATING);

impl<P, M, A: Argument<P, M>, const N: usize> Argument<[P; N], M> for [A; N] {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        self.iter().for_each(|argument| argument.bind(name, launch));
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        Ok(Value::node(
            Kind::Array,
            self.iter().map(|argument| argument.declare(name, cx)).collect::<Flow<_>>()?,
        ))
    }
}

impl<P, M, A: Argument<P, M>> Argument<Array<P>, M> for Array<A> {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        launch.identify(self.len() as u32);
        self.iter().for_each(|argument| argument.bind(name, launch));
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        let elements =
            self.iter().map(|argument| argument.declare(name, cx)).collect::<Flow<_>>()?;
        let elements = cx.borrow_value(Value::node(Kind::Array, elements));
        let elements = cx.slice_of(&elements)?;
        Ok(container(cx, &elements, Vec::new(), Vec::new()))
    }
}

impl<T: ?Sized, U: ?Sized + Sync, M> Argument<PhantomData<T>, M> for PhantomData<U> {
    fn bind<'a>(&'a self, _: &'static str, _: &mut Launch<'a>) {}

    fn declare(&self, _: &'static str, cx: &mut Lowerer) -> Flow {
        self.to_kernel(cx)
    }
}

macro_rules! tuples {
    ($(($($param:ident $argument:ident $index:tt),*))*) => {$(
        #[allow(unused_variables)]
        impl<M, $($param, $argument: Argument<$param, M>),*> Argument<($($param,)*), M> for ($($argument,)*) {
            fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                $(self.$index.bind(name, launch);)*
            }

            fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                Ok(Value::node(Kind::Tuple, vec![$(self.$index.declare(name, cx)?),*]))
            }
        }
    )*};
}

tuples!(() (P A 0) (P A 0, Q B 1) (P A 0, Q B 1, R C 2) (P A 0, Q B 1, R C 2, S D 3));
