//! What the kernels need to know about a reduction.

use cubecl::prelude::*;
use cubecl_runtime::TensorElement;

/// A reduction of your own. It runs in the kernels of the built-in ones, wherever they take an
/// [`Op`](crate::Op).
///
/// Each unit starts from [`identity`](Self::identity) and [`add`](Self::add)s some of the
/// elements, in rising order of their index. The units' states are then [`merge`](Self::merge)d.
/// The fields of the struct are launch arguments.
///
/// ```
/// use cubecl::prelude::*;
/// use cubecl::reduce::{Reduction, reduce};
///
/// #[cube(launch)]
/// #[derive(Clone, Copy)]
/// struct CountAbove(f32);
///
/// #[cube]
/// impl Reduction for CountAbove {
///     type Value = f32;
///     type State = u32;
///     type Output = u32;
///
///     fn identity(&self) -> u32 {
///         0
///     }
///
///     fn add(&self, count: u32, value: f32, _index: usize) -> u32 {
///         count + (value > self.0) as u32
///     }
///
///     fn merge(&self, a: u32, b: u32) -> u32 {
///         a + b
///     }
///
///     fn finish(&self, count: u32, _len: usize) -> u32 {
///         count
///     }
/// }
///
/// # let client = cubecl::default_client()?;
/// let input = TensorHandle::upload(&client, &[0.1f32, 0.9, 0.6, 0.7], &[2, 2])?;
/// let counts = reduce(&client, &input, CountAbove(0.5), &[1])?;
/// assert_eq!(client.download(counts.as_slice::<u32>()?)?, [1, 2]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[cube]
pub trait Reduction: 'static {
    /// What each element is converted to, as `as` does.
    type Value: Element;
    /// A partial result: a number, or a tuple, array or `#[cube]` struct of numbers other than
    /// `usize`.
    type State: CubeType + Copy + Default + Sync + 'static;
    /// The result.
    type Output: Element + TensorElement;

    /// Whether [`add`](Self::add) ignores its index, and takes elements in any order. Saying so
    /// speeds up a reduction over several axes of a permuted tensor.
    const IGNORES_INDEX: bool = false;

    /// The state of no elements. Merging with it changes nothing.
    fn identity(&self) -> Self::State;

    /// Takes in one element. Its index counts over the reduced axes, the last one fastest.
    fn add(&self, state: Self::State, value: Self::Value, index: usize) -> Self::State;

    /// Joins the states of two sets of elements. It must be associative and commutative, but for
    /// rounding.
    fn merge(&self, a: Self::State, b: Self::State) -> Self::State;

    /// The result, from the state of all `len` elements. `len` can be 0.
    fn finish(&self, state: Self::State, len: usize) -> Self::Output;
}
