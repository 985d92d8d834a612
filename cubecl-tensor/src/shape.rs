//! Views, and joining tensors.

use core::ops::{Bound, RangeBounds};

use cubecl_runtime::{Error, Result, TensorHandle};
use cubecl_std::layout::broadcast_shapes;

use crate::fusion::extend;
use crate::tensor::require;
use crate::value::Step;
use crate::{Axes, Tensor};

impl Tensor {
    /// The same elements in the same order, in another shape. They are copied only if no strides can
    /// express that.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        if shape == self.shape() {
            return Ok(self.clone());
        }
        let len = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size));
        require(len == Some(self.len()), "shape", || {
            format!("cannot reshape {self} to {shape:?}: they differ in their number of elements")
        })?;
        let handle = self.handle()?;
        let view = (handle.reshape(shape))
            .or_else(|_| cubecl_std::contiguous(self.client(), handle)?.reshape(shape))?;
        let before = Axes::from(self.shape());
        let view = self.sibling(view).with_rule(self, [], move |g, []| g.reshape(&before));
        Ok(view.with_window(self, |window| window.reshape(shape)))
    }

    /// A range of the axes merged into one: `flatten(..)` gives a vector, and `flatten(1..)` a matrix.
    pub fn flatten(&self, axes: impl RangeBounds<usize>) -> Result<Self> {
        let bounds = (axes.start_bound().cloned(), axes.end_bound().cloned());
        let (Some(merged), mut shape) = (self.shape().get(bounds), Axes::from(self.shape())) else {
            return Err(Error::invalid_argument("axes", format!("{self} has no axes {bounds:?}")));
        };
        shape.drain(bounds);
        shape.insert(start(bounds.0), merged.iter().product());
        self.reshape(&shape)
    }

    /// The tensor without an axis of size 1.
    pub fn squeeze(&self, axis: usize) -> Result<Self> {
        require(self.size(axis)? == 1, "axis", || {
            format!("axis {axis} of {self} is not of size 1")
        })?;
        let mut shape = Axes::from(self.shape());
        shape.remove(axis);
        self.reshape(&shape)
    }

    /// The tensor with a new axis of size 1 at this place.
    pub fn unsqueeze(&self, axis: usize) -> Result<Self> {
        require(axis <= self.rank(), "axis", || format!("{self} has no place for an axis {axis}"))?;
        self.flatten(axis..axis)
    }

    /// The view whose axis `i` is this tensor's axis `axes[i]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let view = self.sibling(self.handle()?.permute(axes)?);
        let mut inverse = Axes::from(axes);
        axes.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
        let view = view.with_rule(self, [], move |g, []| g.permute(&inverse));
        Ok(view.with_window(self, |window| Some(window.permute(axes))))
    }

    /// The view with two axes exchanged.
    pub fn transpose(&self, first: usize, second: usize) -> Result<Self> {
        self.size(first.max(second))?;
        let mut axes = Axes::from_iter(0..self.rank());
        axes.swap(first, second);
        self.permute(&axes)
    }

    /// The view that repeats the tensor along its axes of size 1 and along new leading axes.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let view = match self.value.is_stored() {
            _ if shape == self.shape() => return Ok(self.clone()),
            true => self.sibling(self.handle()?.broadcast(shape)?),
            false => {
                require(broadcast_shapes(&[self.shape(), shape])? == shape, "shape", || {
                    format!("cannot broadcast {self} to {shape:?}")
                })?;
                extend(self.client(), self.dtype(), shape, &[self], Step::Broadcast)?
            }
        };
        Ok(view.with_rule(self, [], |g, []| Ok(g.clone())))
    }

    /// The view of a range of the indices along one axis.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        let view = self.sibling(self.handle()?.slice(axis, bounds)?);
        let len = view.shape()[axis];
        Ok(view.with_place_in(self, |window| window.slice(axis, start(bounds.0), len)))
    }

    /// Tensors of one type, joined along an axis. They must agree in all other axes.
    pub fn cat(parts: &[&Self], axis: usize) -> Result<Self> {
        let first =
            *parts.first().ok_or_else(|| Error::invalid_argument("parts", "it is empty"))?;
        first.size(axis)?;
        let mut shape = Axes::from(first.shape());
        for part in &parts[1..] {
            first.check_alike("parts", part)?;
            let agrees = |other| other == axis || part.shape()[other] == shape[other];
            require(part.rank() == first.rank() && (0..first.rank()).all(agrees), "parts", || {
                format!("cannot join {first} and {part} along axis {axis}: their other axes differ")
            })?;
            shape[axis] = shape[axis].checked_add(part.shape()[axis]).ok_or_else(|| {
                let message = format!("with {part}, axis {axis} is longer than a `usize` counts");
                Error::invalid_argument("parts", message)
            })?;
        }
        let joined = TensorHandle::empty(first.client(), first.dtype(), &shape)?;
        let (mut output, mut end) = (first.sibling(joined.clone()), 0);
        for part in parts {
            let start = end;
            end += part.shape()[axis];
            part.value.write_to(first.client(), &mut joined.slice(axis, start..end)?)?;
            output = output.with_rule(part, [], move |g, []| g.slice(axis, start..end));
        }
        Ok(output)
    }
}

fn start(bound: Bound<usize>) -> usize {
    match bound {
        Bound::Included(start) => start,
        Bound::Excluded(before) => before + 1,
        Bound::Unbounded => 0,
    }
}
