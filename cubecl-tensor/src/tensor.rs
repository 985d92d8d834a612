//! The tensor type, and the ways to and from its memory.

use core::fmt;
use std::sync::Arc;

use cubecl_runtime::{ComputeClient, DType, Error, Result, TensorElement, TensorHandle};

use crate::autodiff::Node;
use crate::value::{Value, working_type};

/// An immutable array on a device, with its element type and shape as run-time values. Clones and
/// views share their memory.
///
/// An elementwise operation checks its operands and launches nothing. A chain of them runs as one
/// kernel when its elements are first needed. Every operation runs on the stream of the tensor that
/// it is called on.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) value: Arc<Value>,
    /// Its place in the graph, if a gradient can pass through it.
    pub(crate) node: Option<Arc<Node>>,
    /// Whether it was saved for a gradient, whose kernel would sooner compute it again than store it.
    pub(crate) is_saved: bool,
}

impl Tensor {
    pub(crate) fn new(value: Value) -> Self {
        Self { value: Arc::new(value), node: None, is_saved: false }
    }

    /// A tensor over a handle's memory, in any layout, without a copy.
    ///
    /// It and its views show what is written there later. A result that is made from it before such
    /// a write, and not yet computed, is an error when it is needed.
    pub fn from_handle(client: &ComputeClient, handle: TensorHandle) -> Self {
        Self::new(Value::stored(client, handle))
    }

    /// A tensor on the same stream as this one.
    pub(crate) fn sibling(&self, handle: TensorHandle) -> Self {
        Self::from_handle(self.client(), handle)
    }

    /// The memory of the elements, which are computed now if they have not been. It may have any
    /// strides, and other tensors may share it.
    ///
    /// Inside [`record`](ComputeClient::record), call it on each result that a replay should compute.
    pub fn handle(&self) -> Result<&TensorHandle> {
        self.value.handle()
    }

    /// The elements, with the last axis counting fastest. `T` must be their type.
    pub fn download<T: TensorElement>(&self) -> Result<Vec<T>> {
        cubecl_std::download(self.client(), self.handle()?)
    }

    /// The only element. `T` must be its type.
    pub fn item<T: TensorElement>(&self) -> Result<T> {
        self.check_single()?;
        Ok(self.download()?[0])
    }

    /// The same elements, for operations to run on another client. They are copied only if that is
    /// on another device.
    pub fn to_client(&self, client: &ComputeClient) -> Result<Self> {
        let mut handle = self.handle()?.clone();
        if !client.shares_device_with(self.client()) {
            let from = cubecl_std::contiguous(self.client(), &handle)?;
            handle = TensorHandle::empty(client, self.dtype(), self.shape())?;
            match self.dtype().size() {
                1 => transfer::<u8>(client, &from, &handle),
                2 => transfer::<u16>(client, &from, &handle),
                4 => transfer::<u32>(client, &from, &handle),
                _ => transfer::<u64>(client, &from, &handle),
            }?;
        }
        let home = self.client().clone();
        Ok(Self::from_handle(client, handle).with_rule(self, [], move |g, []| g.to_client(&home)))
    }

    /// The device and stream that its operations run on.
    pub fn client(&self) -> &ComputeClient {
        &self.value.client
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.value.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.value.shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The size of one axis, or an error if there is no such axis.
    pub fn size(&self, axis: usize) -> Result<usize> {
        let refuse = || Error::invalid_argument("axis", format!("{self} has no axis {axis}"));
        self.shape().get(axis).copied().ok_or_else(refuse)
    }

    /// 16-bit floats as `f32`, for a gradient of several steps, which should round only once.
    pub(crate) fn widened(&self) -> Result<Self> {
        self.cast(working_type(self.dtype()))
    }

    pub(crate) fn check_single(&self) -> Result<()> {
        require(self.len() == 1, "tensor", || {
            format!("{self} has {} elements, and must have one", self.len())
        })
    }

    pub(crate) fn check_float(&self) -> Result<()> {
        require(self.dtype().is_float(), "tensor", || {
            format!("{self} holds no floats; cast it first")
        })
    }

    /// The argument `name` is on this tensor's device.
    pub(crate) fn check_device(&self, name: &str, other: &Self) -> Result<()> {
        require(self.client().shares_device_with(other.client()), name, || {
            let (here, there) = (&self.client().info().id, &other.client().info().id);
            format!("{self} is on {here} and {other} on {there}; move one with `to_client`")
        })
    }

    /// The argument `name` has this tensor's type and device.
    pub(crate) fn check_alike(&self, name: &str, other: &Self) -> Result<()> {
        require(self.dtype() == other.dtype(), name, || {
            format!("{self} and {other} differ in type; cast one first")
        })?;
        self.check_device(name, other)
    }
}

/// Refuses the argument `name` unless the condition holds.
pub(crate) fn require(holds: bool, name: &str, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid_argument(name, message())) }
}

/// Copies between contiguous tensors on any devices, whose elements have the size of a `T`.
fn transfer<T: TensorElement>(
    client: &ComputeClient,
    from: &TensorHandle,
    to: &TensorHandle,
) -> Result<()> {
    let (from, mut to) = (from.reinterpret(T::DTYPE)?, to.reinterpret(T::DTYPE)?);
    client.copy(from.as_slice::<T>()?, to.as_slice_mut::<T>()?)
}

/// Writes the type and the shape, such as `f32 [2, 3]`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype(), self.shape())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({self} on {})", self.client().info().id)
    }
}
