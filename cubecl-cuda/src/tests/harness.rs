//! Runs kernels on the first card, through the back end alone.

use std::sync::Arc;

use cubecl_ir::DType::{self, U32};
use cubecl_ir::{Constant, ValidKernel};
use cubecl_runtime::Result;
use cubecl_runtime::backend::{Backend, Cubes, Dispatch, Memory, Module, Span, Stream, report};

pub struct Card {
    pub backend: Arc<dyn Backend>,
    pub stream: Box<dyn Stream>,
    pub report: Box<dyn Memory>,
}

pub fn span(memory: &dyn Memory, len: usize) -> Span<'_> {
    Span { memory, offset: 0, len: len as u64 }
}

fn encode(values: &[Constant]) -> Vec<u8> {
    values.iter().flat_map(|v| v.bits().to_le_bytes().into_iter().take(v.ty().size())).collect()
}

fn decode(ty: DType, bytes: &[u8]) -> Vec<Constant> {
    let bits = |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
    bytes.chunks(ty.size()).map(|bytes| Constant::from_bits(ty, bits(bytes))).collect()
}

impl Card {
    pub fn open() -> Self {
        let backend = crate::open(0).unwrap();
        let mut stream = backend.create_stream().unwrap();
        let report = backend.allocate(4 * report::WORDS as u64).unwrap();
        stream.zero(span(&*report, 4 * report::WORDS)).unwrap();
        Self { backend, stream, report }
    }

    pub fn load(&self, kernel: &ValidKernel) -> Box<dyn Module> {
        let binary =
            self.backend.compile(kernel, &self.backend.source(kernel).unwrap()).unwrap().binary;
        self.backend.load(kernel, &binary).unwrap()
    }

    pub fn upload(&mut self, values: &[Constant]) -> Box<dyn Memory> {
        let bytes = encode(values);
        let memory = self.backend.allocate(bytes.len().next_multiple_of(256) as u64).unwrap();
        self.stream.write(span(&*memory, bytes.len()), &bytes).unwrap();
        memory
    }

    /// Reads the start of a memory, or of the report buffer.
    pub fn download(
        &mut self,
        memory: Option<&dyn Memory>,
        ty: DType,
        len: usize,
    ) -> Result<Vec<Constant>> {
        let from = span(memory.unwrap_or(&*self.report), len * ty.size());
        let pinned = self.backend.allocate_pinned(from.len as usize)?.unwrap();
        let to = pinned.address().as_ptr();
        // SAFETY: the pinned memory has that size, and is read after the copy is done.
        unsafe {
            self.stream.read_pinned(from, to)?;
            self.stream.record_event(false)?.wait()?;
            Ok(decode(ty, core::slice::from_raw_parts(to, from.len as usize)))
        }
    }

    /// Runs a kernel, and replaces each buffer with its final contents.
    pub fn run(
        &mut self,
        kernel: &ValidKernel,
        cubes: u32,
        buffers: &mut [Vec<Constant>],
        scalars: &[u64],
    ) {
        let module = self.load(kernel);
        let memories: Vec<_> = buffers.iter().map(|values| self.upload(values)).collect();
        let sizes = buffers.iter().map(|values| values.len() * values[0].ty().size());
        let spans: Vec<_> = memories.iter().zip(sizes).map(|(m, size)| span(&**m, size)).collect();
        let cubes = Cubes::Direct([cubes, 1, 1]);
        let mut dispatch = Dispatch::new(&*module, cubes, &spans, scalars, &*self.report);
        dispatch.tag = [11, 12];
        self.stream.launch(&dispatch).unwrap();
        self.stream.record_event(false).unwrap().wait().unwrap();
        for (values, memory) in buffers.iter_mut().zip(&memories) {
            *values = self.download(Some(&**memory), values[0].ty(), values.len()).unwrap();
        }
    }

    pub fn report(&mut self) -> Vec<usize> {
        let words = self.download(None, U32, report::WORDS).unwrap();
        words.iter().map(|word| word.bits() as usize).collect()
    }
}
