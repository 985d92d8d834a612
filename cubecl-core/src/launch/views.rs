//! Buffers and tensors as launch arguments.

use cubecl_runtime::launch::Binding;
use cubecl_runtime::{
    Buffer, BufferSlice, BufferSliceMut, DType, Lines, LinesMut, TensorHandle, TensorLines,
    TensorLinesMut,
};

use super::argument::{Allows, declare_size};
use super::{Argument, Launch};
use crate::hardware::containers::container;
use crate::lower::{Flow, Lowerer, Storage, Type};
use crate::mirror::element::ScalarType;
use crate::{Array, Atomic, CubeType, Element, Line, Numeric, Tensor};

/// The kernel's parameter. Only a `Tensor` has a shape.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Slice,
    Array,
    Tensor,
}

/// One buffer or tensor that is being passed.
struct Passed<'a> {
    binding: Binding<'a>,
    tensor: Option<&'a TensorHandle>,
    form: Form,
    /// The element type that the kernel takes, and the one that it is given.
    types: Option<(ScalarType, ScalarType)>,
    /// The size of a host element.
    stride: usize,
    /// That of its widest scalar.
    alignment: usize,
    writable: bool,
}

impl<'a> Passed<'a> {
    fn bind(self, name: &'static str, launch: &mut Launch<'a>) {
        // In a buffer, a `usize` has the host's width and not the device's.
        let host_address = if usize::BITS == 32 { DType::U32 } else { DType::U64 };
        if let Some((taken, given)) = self.types
            && let (Some(taken), Some(given)) =
                (launch.dtype(taken), given.resolve(host_address, &launch.defined))
            && taken != given
        {
            launch.reject(name, format!("the kernel takes elements of `{taken}`, and these are `{given}`; cast them first"));
        }
        let width = self.binding.width();
        launch.identify(width as u8);
        let alignment = (self.alignment << width.trailing_zeros()).min(16);
        launch.inner.buffer(name, self.binding, self.writable, alignment);
        launch.inner.address(name, self.binding.len());
        let Some(tensor) = self.tensor else { return };
        let (shape, strides) = (tensor.shape(), tensor.strides());
        if self.form == Form::Tensor {
            launch.identify(tensor.rank() as u32);
            shape.iter().chain(strides).for_each(|&size| launch.inner.address(name, size));
        } else if !tensor.is_contiguous() {
            let message = format!(
                "the kernel takes a slice, and shape {shape:?} with strides {strides:?} is not \
                 contiguous; make it so first, or take a `Tensor`"
            );
            launch.reject(name, message);
        }
    }

    fn declare(self, name: &'static str, cx: &mut Lowerer, element: &Type) -> Flow {
        let len = declare_size(cx, format!("{name}_len"));
        let storage = Storage::Buffer {
            writable: self.writable,
            stride: self.stride,
            alignment: self.alignment,
        };
        let data = cx.allocate(name, element, Some(self.binding.width()), storage, len)?;
        if self.form == Form::Slice {
            return Ok(cx.reference(&data));
        }
        let rank = self.tensor.filter(|_| self.form == Form::Tensor).map_or(0, TensorHandle::rank);
        let [shape, strides] = ["shape", "stride"].map(|what| {
            (0..rank).map(|axis| declare_size(cx, format!("{name}_{what}_{axis}")).into()).collect()
        });
        let container = container(cx, &data, shape, strides);
        Ok(cx.borrow_value(container))
    }
}

macro_rules! argument {
    ([$($generics:tt)*] $param:ty, $element:ty, $holder:ty, |$this:ident| $passed:expr) => {
        impl<M, $($generics)*> Argument<$param, M> for $holder {
            fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                let $this = self;
                $passed.bind(name, launch);
            }

            fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                let ($this, element) = (self, <$element>::describe(cx, true)?);
                $passed.declare(name, cx, &element)
            }
        }
    };
}

/// For each kind of buffer: the bounds of `T`, the element, whether it is written, and the holder.
macro_rules! buffers {
    ($([$($bounds:tt)*] ($($mutable:tt)?) $element:ty, $writable:literal, $holder:ty;)*) => {$(
        buffers!(@one [$($bounds)*] &$($mutable)? [$element], Form::Slice, $element, $writable, $holder);
        buffers!(@one [$($bounds)*] &$($mutable)? Array<$element>, Form::Array, $element, $writable, $holder);
    )*};
    (@one [$($bounds:tt)*] $param:ty, $form:expr, $element:ty, $writable:literal, $holder:ty) => {
        impl<M: Allows<T, H>, T: $($bounds)*, H: Sync> Argument<$param, M> for $holder {
            fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                Passed::buffer::<H>(self.binding(), M::TYPES, $writable, $form).bind(name, launch);
            }

            fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                let element = <$element>::describe(cx, true)?;
                Passed::buffer::<H>(self.binding(), M::TYPES, $writable, $form).declare(name, cx, &element)
            }
        }
    };
}

impl<'a> Passed<'a> {
    fn buffer<H>(
        binding: Binding<'a>,
        types: Option<(ScalarType, ScalarType)>,
        writable: bool,
        form: Form,
    ) -> Self {
        Self {
            binding,
            tensor: None,
            form,
            types,
            stride: size_of::<H>(),
            alignment: align_of::<H>(),
            writable,
        }
    }

    fn tensor<T: Element>(
        binding: Binding<'a>,
        handle: &'a TensorHandle,
        writable: bool,
        form: Form,
    ) -> Self {
        let (size, types) =
            (handle.dtype().size(), Some((T::TYPE, ScalarType::Fixed(handle.dtype()))));
        Self { binding, tensor: Some(handle), form, types, stride: size, alignment: size, writable }
    }
}

buffers! {
    [CubeType + Copy] () T, false, &Buffer<H>;
    [CubeType + Copy] () T, false, BufferSlice<'_, H>;
    [CubeType + Copy] (mut) T, true, &mut Buffer<H>;
    [CubeType + Copy] (mut) T, true, BufferSliceMut<'_, H>;
    [Element] () Line<T>, false, Lines<'_, H>;
    [Element] (mut) Line<T>, true, LinesMut<'_, H>;
    [Numeric] () Atomic<T>, true, &mut Buffer<H>;
    [Numeric] () Atomic<T>, true, BufferSliceMut<'_, H>;
    [Numeric] (mut) Atomic<T>, true, &mut Buffer<H>;
    [Numeric] (mut) Atomic<T>, true, BufferSliceMut<'_, H>;
}

macro_rules! lone_atomics {
    ($($holder:ty),*) => {$(
        impl<M: Allows<T, H>, T: Numeric, H: Sync> Argument<&Atomic<T>, M> for $holder {
            fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                let len = self.binding().len();
                if len != 1 {
                    launch.reject(name, format!("the kernel takes one atomic, and this buffer has {len} elements"));
                }
                Argument::<&[Atomic<T>], M>::bind(self, name, launch);
            }

            fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                let slice = Argument::<&[Atomic<T>], M>::declare(self, name, cx)?;
                let slice = cx.slice_of(&slice)?;
                let first = cx.element(&slice, cx.ir.address(0));
                Ok(cx.reference(&first))
            }
        }
    )*};
}

lone_atomics!(&mut Buffer<H>, BufferSliceMut<'_, H>);

/// As `buffers!`, with the way from the holder to its tensor.
macro_rules! tensors {
    ($($bound:ident ($($mutable:tt)?) $element:ty, $writable:literal, $holder:ty, |$this:ident| $handle:expr;)*) => {$(
        argument!([T: $bound] &$($mutable)? [$element], $element, $holder,
            |$this| Passed::tensor::<T>($this.binding(), $handle, $writable, Form::Slice));
        argument!([T: $bound] &$($mutable)? Array<$element>, $element, $holder,
            |$this| Passed::tensor::<T>($this.binding(), $handle, $writable, Form::Array));
        argument!([T: $bound] &$($mutable)? Tensor<$element>, $element, $holder,
            |$this| Passed::tensor::<T>($this.binding(), $handle, $writable, Form::Tensor));
    )*};
}

tensors! {
    Element () T, false, &TensorHandle, |this| this;
    Element (mut) T, true, &mut TensorHandle, |this| this;
    Element () Line<T>, false, TensorLines<'_>, |this| this.tensor();
    Element (mut) Line<T>, true, TensorLinesMut<'_>, |this| this.tensor();
    Numeric () Atomic<T>, true, &mut TensorHandle, |this| this;
    Numeric (mut) Atomic<T>, true, &mut TensorHandle, |this| this;
}
