//! Scratch copies of an operation's output, and their comparison.

use cubecl_ir::Constant;

use crate::element::receive;
use crate::{Buffer, ComputeClient, DType, Result, TensorElement, TensorHandle};

/// What an [`Autotune`](super::Autotune) operation writes: a [`Buffer`] of scalars, a
/// [`TensorHandle`], or a pair or `Vec` of outputs.
pub trait TuneOutput: Tensors {}

impl TuneOutput for TensorHandle {}
impl<T: TensorElement> TuneOutput for Buffer<T> {}
impl<A: TuneOutput, B: TuneOutput> TuneOutput for (A, B) {}
impl<O: TuneOutput> TuneOutput for Vec<O> {}

/// Public in a private module, which seals [`TuneOutput`].
pub trait Tensors: Sized {
    /// An output of the same form, with each tensor replaced.
    fn map(&self, replace: &mut Replace<'_>) -> Result<Self>;
}

type Replace<'a> = dyn FnMut(TensorHandle) -> Result<TensorHandle> + 'a;

impl Tensors for TensorHandle {
    fn map(&self, replace: &mut Replace<'_>) -> Result<Self> {
        replace(self.clone())
    }
}

impl<T: TensorElement> Tensors for Buffer<T> {
    fn map(&self, replace: &mut Replace<'_>) -> Result<Self> {
        replace(Self::new(self.allocation.clone(), self.len()).into())?.into_buffer()
    }
}

impl<A: Tensors, B: Tensors> Tensors for (A, B) {
    fn map(&self, replace: &mut Replace<'_>) -> Result<Self> {
        Ok((self.0.map(replace)?, self.1.map(replace)?))
    }
}

impl<O: Tensors> Tensors for Vec<O> {
    fn map(&self, replace: &mut Replace<'_>) -> Result<Self> {
        self.iter().map(|output| output.map(replace)).collect()
    }
}

/// What a scratch output holds before a candidate runs.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Copy,
    Zeros,
}

/// New memory with the output's layout and alignment.
pub(super) fn scratch<O: Tensors>(client: &ComputeClient, output: &O, start: Start) -> Result<O> {
    output.map(&mut |tensor| {
        let (original, size) = (tensor.region(), tensor.dtype().size());
        original.check_device(&client.device, "output")?;
        let offset = (original.offset % 256) as usize / size;
        let storage = client.allocate(offset + tensor.extent(), size)?;
        let scratch =
            TensorHandle::new(storage, tensor.dtype(), tensor.shape(), tensor.strides(), offset)?;
        match start {
            // Spoiled values would make every candidate fail.
            Start::Copy if original.sources().fault().is_ok() => {
                client.copy_bytes(original, scratch.region())?;
            }
            _ => client.zero_bytes(scratch.region())?,
        }
        Ok(scratch)
    })
}

/// The contents of an output, gaps between its elements included.
pub(super) struct Snapshot(Vec<(DType, Vec<u8>)>);

impl Snapshot {
    pub fn take<O: Tensors>(client: &ComputeClient, output: &O) -> Result<Self> {
        let mut tensors = Vec::new();
        output.map(&mut |tensor| {
            let region = tensor.region();
            let bytes = receive(region.len as usize, |bytes| client.read_bytes(region, bytes))?;
            tensors.push((tensor.dtype(), bytes));
            Ok(tensor)
        })?;
        Ok(Self(tensors))
    }

    /// Says where `found` strays from this.
    pub fn compare(&self, found: &Self, tolerance: Option<f64>) -> Result<(), String> {
        let form = |(dtype, bytes): &(DType, Vec<u8>)| (*dtype, bytes.len());
        if !self.0.iter().map(form).eq(found.0.iter().map(form)) {
            return Err("its output has another type or size than the reference's".into());
        }
        for ((dtype, expected), (_, found)) in self.0.iter().zip(&found.0) {
            if expected == found {
                continue;
            }
            let tolerance = tolerance.unwrap_or(match dtype {
                DType::F64 => 1e-9,
                DType::F32 => 1e-3,
                DType::E4M3 => 0.125,
                DType::E5M2 => 0.25,
                _ => 0.03,
            });
            let typical = typical_size(*dtype, expected);
            let is_close = |a: f64, b: f64| {
                a.is_nan() && b.is_nan()
                    || a.is_finite() && (a - b).abs() <= tolerance * (a.abs() + typical)
            };
            for (index, (a, b)) in
                elements(*dtype, expected).zip(elements(*dtype, found)).enumerate()
            {
                if a != b && !(dtype.is_float() && is_close(a.to_float(), b.to_float())) {
                    return Err(format!("element {index} is {b:?}, and the reference's is {a:?}"));
                }
            }
        }
        Ok(())
    }
}

fn elements(dtype: DType, bytes: &[u8]) -> impl ExactSizeIterator<Item = Constant> {
    bytes.chunks_exact(dtype.size()).map(move |element| {
        let mut bits = [0; 8];
        bits[..element.len()].copy_from_slice(element);
        Constant::from_bits(dtype, u64::from_le_bytes(bits))
    })
}

/// The median magnitude of a sample, which garbage in the gaps of a strided tensor barely moves.
fn typical_size(dtype: DType, bytes: &[u8]) -> f64 {
    let elements = elements(dtype, bytes);
    let step = (elements.len() / 4096) | 1;
    let sizes = elements.step_by(step).map(|element| element.to_float().abs());
    let mut sizes = Vec::from_iter(sizes.filter(|size| size.is_normal()));
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}
