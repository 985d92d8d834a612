//! Tensors on the host, and on a device in poisoned storage.

use cubecl::{ComputeClient, DType, Result, TensorHandle};
use cubecl_std::testing::{download_f64, offsets, upload_f64};

/// A contiguous tensor on the host.
#[derive(Clone)]
pub struct Array {
    pub shape: [usize; 4],
    pub values: Vec<f64>,
}

impl Array {
    pub fn full(shape: [usize; 4], value: f64) -> Self {
        Self { shape, values: vec![value; shape.iter().product()] }
    }

    /// The index of a row's first element. An axis of size 1 is broadcast.
    fn start(&self, [batch, head, token]: [usize; 3]) -> usize {
        let [batches, heads, tokens, len] = self.shape;
        let within = |index, size| if size == 1 { 0 } else { index };
        ((within(batch, batches) * heads + within(head, heads)) * tokens + within(token, tokens))
            * len
    }

    pub fn row(&self, at: [usize; 3]) -> &[f64] {
        &self.values[self.start(at)..][..self.shape[3]]
    }

    pub fn row_mut(&mut self, at: [usize; 3]) -> &mut [f64] {
        let start = self.start(at);
        &mut self.values[start..][..self.shape[3]]
    }

    /// Replaces each element by a function of its coordinates and its value.
    pub fn update(&mut self, mut change: impl FnMut([usize; 4], f64) -> f64) {
        for (index, value) in self.values.iter_mut().enumerate() {
            *value = change(coordinates(self.shape, index), *value);
        }
    }
}

pub fn coordinates([_, heads, tokens, dim]: [usize; 4], index: usize) -> [usize; 4] {
    [index / dim / tokens / heads, index / dim / tokens % heads, index / dim % tokens, index % dim]
}

/// How a tensor of `[batch, heads, tokens, dim]` lies in its storage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Contiguous,
    /// The middle third of a projection of `[batch, tokens, 3, heads, dim]`.
    Projection,
    /// `[tokens, heads, batch, dim]`, with aligned gaps after each row.
    Permuted,
    /// The tokens count fastest.
    Transposed,
    /// At an odd offset and odd pitches.
    Odd,
    /// One entry of this axis stands for all.
    Broadcast(usize),
}

impl Order {
    /// The order for a tensor whose entries may all differ.
    pub fn unshared(self) -> Self {
        if matches!(self, Self::Broadcast(_)) { Self::Contiguous } else { self }
    }

    /// The strides and the offset.
    fn layout(self, [batch, heads, tokens, dim]: [usize; 4]) -> ([usize; 4], usize) {
        let mut contiguous = [heads * tokens * dim, tokens * dim, dim, 1];
        let (width, pitch, odd) = (heads * dim, (dim + 1).next_multiple_of(8), (dim + 1) | 1);
        match self {
            Self::Contiguous => (contiguous, 0),
            Self::Projection => ([tokens * 3 * width, dim, 3 * width, 1], width),
            Self::Permuted => ([pitch, batch * pitch, heads * batch * pitch, 1], 64),
            Self::Transposed => ([heads * tokens * dim, tokens * dim, 1, tokens], 0),
            Self::Odd => ([heads * tokens * odd, tokens * odd, odd, 1], 3),
            Self::Broadcast(axis) => {
                contiguous[axis] = 0;
                (contiguous, 0)
            }
        }
    }
}

/// A view of a storage that holds poison everywhere else.
pub struct Stored {
    pub tensor: TensorHandle,
    storage: TensorHandle,
    places: Vec<usize>,
}

/// Around an output and in it. It is no NaN, which a stray store of padding would leave as it was.
const POISON: f64 = -12288.0;

impl Stored {
    /// An input, with NaN around it.
    pub fn input(client: &ComputeClient, dtype: DType, data: &Array, order: Order) -> Result<Self> {
        Self::new(client, dtype, data.shape, order, &data.values, f64::NAN)
    }

    pub fn output(
        client: &ComputeClient,
        dtype: DType,
        shape: [usize; 4],
        order: Order,
    ) -> Result<Self> {
        Self::new(client, dtype, shape, order.unshared(), &[], POISON)
    }

    fn new(
        client: &ComputeClient,
        dtype: DType,
        shape: [usize; 4],
        order: Order,
        values: &[f64],
        poison: f64,
    ) -> Result<Self> {
        let (strides, offset) = order.layout(shape);
        let mut places = offsets(&shape, &strides);
        places.iter_mut().for_each(|place| *place += offset);
        let mut all = vec![poison; places.last().unwrap_or(&offset) + 2 * shape[3] + 64];
        places.iter().zip(values).for_each(|(&place, &value)| all[place] = value);
        let storage = upload_f64(client, dtype, &all, &[all.len()])?;
        Ok(Self { tensor: storage.as_strided(&shape, &strides, offset)?, storage, places })
    }

    /// The view without its last axis, of size 1, as a log-sum-exp has it.
    pub fn rows(&self) -> Result<TensorHandle> {
        let tensor = &self.tensor;
        tensor.as_strided(&tensor.shape()[..3], &tensor.strides()[..3], tensor.offset())
    }

    /// An output's elements, and the first place around them that was written, if any.
    pub fn download(&self, client: &ComputeClient) -> Result<(Vec<f64>, Option<usize>)> {
        let mut all = download_f64(client, &self.storage)?;
        let values = self.places.iter().map(|&at| std::mem::replace(&mut all[at], POISON));
        Ok((values.collect(), all.iter().position(|&value| value != POISON)))
    }
}
