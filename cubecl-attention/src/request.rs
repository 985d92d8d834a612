//! The caller's tensors and options, and whether they fit each other.

use core::cmp::Reverse;

use cubecl_random::Philox;
use cubecl_runtime::{DType, Error, Result, TensorHandle};
use cubecl_std::check;

use crate::options::Alignment;
use crate::problem::{Extent, LINE_BYTES, Problem};

const MOST_DIM: usize = 256;
/// Tokens stay below this, so that sums and differences of a few fit an `i32`.
pub(crate) const TOKEN_LIMIT: usize = 1 << 29;
/// The rows of all heads stay below this, so that kernels count their tasks in 32 bits.
const ROW_LIMIT: usize = 1 << 31;

/// What says where the queries of each sequence are, or its keys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ragged<'a> {
    pub offsets: Option<&'a TensorHandle>,
    pub lengths: Option<&'a TensorHandle>,
}

#[derive(Clone, Debug)]
pub(crate) struct Request<'a> {
    pub query: &'a TensorHandle,
    pub key: &'a TensorHandle,
    pub value: &'a TensorHandle,
    pub queries: Ragged<'a>,
    pub keys: Ragged<'a>,
    pub pages: Option<&'a TensorHandle>,
    pub scale: Option<f32>,
    pub is_causal: bool,
    pub window: Option<(usize, usize)>,
    pub alignment: Alignment,
    pub mask: Option<&'a TensorHandle>,
    pub bias: Option<&'a TensorHandle>,
    pub dropout: Option<(f64, Philox)>,
    pub is_deterministic: bool,
    pub has_score_function: bool,
    /// If there is a mask function, whether it varies by head.
    pub mask_function: Option<bool>,
}

fn require(holds: bool, name: &str, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid_argument(name, message())) }
}

fn four_axes(name: &str, tensor: &TensorHandle) -> Result<[usize; 4]> {
    tensor.shape().try_into().map_err(|_| {
        let message =
            format!("its shape is {:?}, and must be [batch, heads, tokens, dim]", tensor.shape());
        Error::invalid_argument(name, message)
    })
}

fn require_float(name: &str, tensor: &TensorHandle) -> Result<()> {
    require(matches!(tensor.dtype(), DType::F16 | DType::BF16 | DType::F32), name, || {
        format!("it holds {}, and must hold f16, bf16 or f32", tensor.dtype())
    })
}

fn require_indices(name: &str, tensor: &TensorHandle) -> Result<()> {
    require(matches!(tensor.dtype(), DType::I32 | DType::U32), name, || {
        format!("it holds {}, and must hold i32 or u32; cast it first", tensor.dtype())
    })
}

impl Ragged<'_> {
    /// The number of sequences, for a tensor with this batch axis.
    fn count(&self, side: &str, batch: usize) -> Result<usize> {
        let mut count = batch;
        if let Some(offsets) = self.offsets {
            let name = &format!("{side}_offsets");
            require_indices(name, offsets)?;
            require(offsets.rank() == 1 && offsets.len() >= 2, name, || {
                format!("its shape is {:?}, and must be [sequences + 1]", offsets.shape())
            })?;
            require(batch == 1, side, || format!("packed, its batch axis must be 1, not {batch}"))?;
            count = offsets.len() - 1;
        }
        if let Some(lengths) = self.lengths {
            let name = &format!("{side}_lengths");
            require_indices(name, lengths)?;
            check::shape(name, lengths, &[count])?;
        }
        Ok(count)
    }

    fn extent(&self, side: &str, tokens: usize) -> Result<Extent> {
        require(tokens < TOKEN_LIMIT, side, || {
            format!("it has {tokens} tokens, and must have fewer than 2^29")
        })?;
        let is_packed = self.offsets.is_some();
        Ok(Extent { tokens, is_packed, is_ragged: is_packed || self.lengths.is_some() })
    }
}

impl<'a> Request<'a> {
    pub fn new(query: &'a TensorHandle, key: &'a TensorHandle, value: &'a TensorHandle) -> Self {
        Self {
            query,
            key,
            value,
            queries: Ragged::default(),
            keys: Ragged::default(),
            pages: None,
            scale: None,
            is_causal: false,
            window: None,
            alignment: Alignment::default(),
            mask: None,
            bias: None,
            dropout: None,
            is_deterministic: false,
            has_score_function: false,
            mask_function: None,
        }
    }

    /// Checks everything that the host can.
    pub fn problem(&self) -> Result<Problem> {
        let [batch, heads, queries, dim] = four_axes("query", self.query)?;
        let [key_batch, key_heads, key_tokens, _] = four_axes("key", self.key)?;
        let [.., value_dim] = four_axes("value", self.value)?;
        let dtype = self.query.dtype();
        require_float("query", self.query)?;
        check::dtype("key", self.key, dtype)?;
        check::dtype("value", self.value, dtype)?;
        check::shape("key", self.key, &[key_batch, key_heads, key_tokens, dim])?;
        check::shape("value", self.value, &[key_batch, key_heads, key_tokens, value_dim])?;
        for (name, dim) in [("query", dim), ("value", value_dim)] {
            require((1..=MOST_DIM).contains(&dim), name, || {
                format!("its last axis has {dim} elements, and must have 1 to {MOST_DIM}")
            })?;
        }
        require(heads.is_multiple_of(key_heads), "key", || {
            format!("its {key_heads} heads do not divide the {heads} heads of the queries")
        })?;

        let sequences = self.queries.count("query", batch)?;
        let (key_batch, keys) = self.paged_sizes()?.unwrap_or((key_batch, key_tokens));
        let key_sequences = self.keys.count("key", key_batch)?;
        require(key_sequences == sequences, self.pages.map_or("key", |_| "pages"), || {
            format!("it has {key_sequences} sequences, and the queries have {sequences}")
        })?;
        let paged = self.pages.is_some();
        for (name, tokens) in [("query", [batch, queries]), ("key", [key_batch, keys])] {
            let tokens = tokens[0].saturating_mul(tokens[1]);
            let rows = tokens.saturating_add(sequences).saturating_mul(heads);
            // Paged keys are never rows, as they have no backward pass.
            require(rows < ROW_LIMIT || (paged && name == "key"), name, || {
                format!("its {tokens} tokens times {heads} heads must be fewer than 2^31")
            })?;
        }
        self.check_options([batch, heads, queries, keys])?;

        let (before, after) = self.window.unzip();
        let after = if self.is_causal { Some(0) } else { after };
        // A wider window hides nothing.
        let narrow = |side: Option<usize>| side.filter(|&side| side < TOKEN_LIMIT);
        let mask_heads =
            self.mask.and_then(|mask| mask.broadcast(&[batch, heads, queries, keys]).ok());
        let width = LINE_BYTES / dtype.size();
        Ok(Problem {
            dtype,
            sequences,
            heads,
            key_heads,
            queries: self.queries.extent("query", queries)?,
            keys: self.keys.extent("key", keys)?,
            dim: dim.next_multiple_of(width),
            value_dim: value_dim.next_multiple_of(width),
            is_paged: self.pages.is_some(),
            window: (narrow(before), narrow(after)),
            has_mask: self.mask.is_some() || self.mask_function.is_some(),
            mask_varies_by_head: heads > 1
                && (self.mask_function == Some(true)
                    || mask_heads.is_some_and(|mask| mask.strides()[1] != 0)),
            changes_scores: self.has_score_function || self.bias.is_some(),
            has_bias: self.bias.is_some(),
            has_dropout: self.dropout.is_some(),
            is_deterministic: self.is_deterministic,
        })
    }

    /// With pages, the number of sequences and the keys that each has room for.
    fn paged_sizes(&self) -> Result<Option<(usize, usize)>> {
        let Some(table) = self.pages else { return Ok(None) };
        require_indices("pages", table)?;
        require(table.rank() == 2 && table.len() < ROW_LIMIT, "pages", || {
            format!("its shape is {:?}, and must be [sequences, pages of each]", table.shape())
        })?;
        require(self.keys.offsets.is_none(), "pages", || "paged keys cannot be packed too".into())?;
        let keys = table.shape()[1].saturating_mul(self.key.shape()[2]);
        require(!self.key.is_empty() || keys == 0 || table.is_empty(), "key", || {
            format!("the cache of shape {:?} has no pages", self.key.shape())
        })?;
        Ok(Some((table.shape()[0], keys)))
    }

    fn check_options(&self, scores: [usize; 4]) -> Result<()> {
        if let Some(scale) = self.scale {
            require(scale.is_finite(), "scale", || format!("{scale} is not finite"))?;
        }
        if let Some((probability, _)) = self.dropout {
            require((0.0..=1.0).contains(&probability), "dropout", || {
                format!("{probability} is no probability from 0 to 1")
            })?;
        }
        self.mask.map_or(Ok(()), |mask| check::dtype("mask", mask, DType::Bool))?;
        self.bias.map_or(Ok(()), |bias| require_float("bias", bias))?;
        for (name, tensor) in [("mask", self.mask), ("bias", self.bias)] {
            let Some(tensor) = tensor else { continue };
            require(tensor.broadcast(&scores).is_ok(), name, || {
                format!("its shape is {:?}, and must broadcast to {scores:?}", tensor.shape())
            })?;
        }
        Ok(())
    }

    /// The shape of the output. Its first three axes are those of the log-sum-exp.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        let [batch, heads, queries, _] = four_axes("query", self.query)?;
        Ok([batch, heads, queries, four_axes("value", self.value)?[3]])
    }

    /// Checks a tensor that a pass writes, beside more `inputs` of that pass and its other `outputs`.
    pub fn check_output(
        &self,
        (name, output): (&str, &TensorHandle),
        (dtype, shape): (DType, &[usize]),
        inputs: &[&TensorHandle],
        outputs: &[&TensorHandle],
    ) -> Result<()> {
        check::dtype(name, output, dtype)?;
        check::shape(name, output, shape)?;
        let Self { queries, keys, pages, mask, bias, .. } = *self;
        let optional =
            [queries.offsets, queries.lengths, keys.offsets, keys.lengths, pages, mask, bias];
        let inputs = [self.query, self.key, self.value].into_iter().chain(inputs.iter().copied());
        let inputs = Vec::from_iter(inputs.chain(optional.into_iter().flatten()));
        check::writable(output, &inputs).map_err(|error| match error {
            Error::InvalidArgument { message, .. } => Error::invalid_argument(name, message),
            other => other,
        })?;
        let meets = |other: &&&TensorHandle| output.overlaps(other) && !interleave(output, other);
        outputs.iter().find(meets).map_or(Ok(()), |other| {
            let (own, other) = (output.offset(), other.offset());
            let message = format!("at offset {own}, it overlaps another output at offset {other}");
            Err(Error::invalid_argument(name, message))
        })
    }
}

/// Whether two tensors are slices of one view that have no element in common, as are the queries and the
/// keys in one projection.
fn interleave(a: &TensorHandle, b: &TensorHandle) -> bool {
    let (first, second) = if a.offset() <= b.offset() { (a, b) } else { (b, a) };
    if first.strides() != second.strides() || first.dtype() != second.dtype() {
        return false;
    }
    let mut axes = Vec::from_iter(0..first.rank());
    axes.sort_by_key(|&axis| Reverse((first.strides()[axis], first.shape()[axis])));
    // Where the second starts along each axis of that view, which must not overlap itself.
    let (mut distance, mut are_apart, mut sizes) =
        (second.offset() - first.offset(), false, Vec::new());
    for axis in axes {
        let (stride, size) = (first.strides()[axis], first.shape()[axis]);
        let start = distance.checked_div(stride).unwrap_or(0);
        distance -= start * stride;
        are_apart |= start >= size;
        sizes.push((stride, size.max(start + second.shape()[axis])));
    }
    let extend = |last: usize, &(stride, size): &(usize, usize)| {
        (size == 1 || stride > last).then(|| last + stride * (size - 1))
    };
    distance == 0 && are_apart && sizes.iter().rev().try_fold(0, extend).is_some()
}
