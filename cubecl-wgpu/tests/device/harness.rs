//! Runs kernels that are written in the IR straight on the back end.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use cubecl_ir::{
    Binary, Builder, Constant, DType, Kernel, Memory, MemoryId, Operand, Position, Space, validate,
};
use cubecl_runtime::Result;
use cubecl_runtime::backend::{self, Backend, Cubes, Dispatch, Module, Span, Stream, report};
use cubecl_wgpu::Profile;

/// Says something even if the test passes.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Whether there is a device. A run that requires one fails without.
pub fn has_device() -> bool {
    let Err(error) = cubecl_wgpu::devices() else { return true };
    let required = std::env::var("CUBECL_REQUIRE").unwrap_or_default();
    assert!(!required.contains("wgpu"), "{error}");
    note(&format!("this test did NOT run: {error}"));
    false
}

/// The best device as it is, and as a baseline device.
pub fn devices() -> impl Iterator<Item = &'static dyn Backend> {
    static DEVICES: LazyLock<[Arc<dyn Backend>; 2]> = LazyLock::new(|| {
        [cubecl_wgpu::open(0), cubecl_wgpu::open_as(0, Profile::Baseline)].map(Result::unwrap)
    });
    let devices = if has_device() { &DEVICES[..] } else { &[] };
    devices.iter().map(|device| &**device).inspect(|device| println!("on {}", device.info()))
}

pub fn builder(units: u32) -> Builder {
    Builder::new("test", [units, 1, 1], DType::U32)
}

pub fn memory(b: &mut Builder, ty: DType, space: Space, atomic: bool) -> MemoryId {
    b.memory(Memory { name: "data".into(), ty, space, atomic })
}

pub fn buffer(b: &mut Builder, ty: DType, writable: bool) -> MemoryId {
    memory(b, ty, Space::Buffer { writable }, false)
}

pub fn variable(b: &mut Builder, value: Operand) -> MemoryId {
    let id = memory(b, b.type_of(value), Space::Local { len: 1, uninit: false }, false);
    b.store(id, 0.into(), &[value]);
    id
}

pub fn get(b: &mut Builder, id: MemoryId, index: impl Into<Operand>) -> Operand {
    b.load(id, index.into(), 1)[0]
}

pub fn absolute_position(b: &mut Builder) -> Operand {
    let (cube, unit) = (b.position(Position::Cube(0)), b.position(Position::Unit));
    let first = b.binary(Binary::Mul, cube, b.kernel().units().into());
    b.binary(Binary::Add, first, unit)
}

pub fn to_bytes(values: &[Constant]) -> Vec<u8> {
    let bytes = |value: &Constant| value.bits().to_le_bytes().into_iter().take(value.ty().size());
    values.iter().flat_map(bytes).collect()
}

pub fn from_bytes(ty: DType, bytes: &[u8]) -> Vec<Constant> {
    let bits = |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
    bytes.chunks(ty.size()).map(|bytes| Constant::from_bits(ty, bits(bytes))).collect()
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect()
}

/// A seeded source of bits.
pub fn random(seed: u64) -> impl FnMut() -> u64 {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    move || {
        for shift in [13, -7, 17_i32] {
            state ^= if shift > 0 { state << shift } else { state >> -shift };
        }
        state
    }
}

/// A stream with its report buffer.
pub struct Rig {
    pub device: &'static dyn Backend,
    pub stream: Box<dyn Stream>,
    report: Box<dyn backend::Memory>,
}

pub const TAG: [u32; 2] = [7, 9];

impl Rig {
    pub fn new(device: &'static dyn Backend) -> Self {
        let report = device.allocate(4 * report::WORDS as u64).unwrap();
        Self { device, stream: device.create_stream().unwrap(), report }
    }

    pub fn load(&self, kernel: Kernel) -> Result<Box<dyn Module>> {
        self.device.load(&validate(kernel, self.device.info().features).unwrap(), &[])
    }

    pub fn upload(&mut self, bytes: &[u8]) -> Box<dyn backend::Memory> {
        let padded = [bytes, &[0; 256][bytes.len() % 256..]].concat();
        let memory = self.device.allocate(padded.len() as u64).unwrap();
        self.stream.write(span(&*memory, 0, padded.len()), &padded).unwrap();
        memory
    }

    pub fn download(&mut self, memory: &dyn backend::Memory, len: usize) -> Vec<u8> {
        download(&mut *self.stream, memory, len)
    }

    /// The first words of the report buffer.
    pub fn report(&mut self, len: usize) -> Vec<u32> {
        words(&download(&mut *self.stream, &*self.report, 4 * len))
    }

    pub fn launch(&mut self, module: &dyn Module, cubes: Cubes, buffers: &[Span], scalars: &[u64]) {
        let mut dispatch = Dispatch::new(module, cubes, buffers, scalars, &*self.report);
        dispatch.tag = TAG;
        self.stream.launch(&dispatch).unwrap();
    }

    /// Runs a kernel on buffers with these contents, and gives their contents afterwards.
    pub fn run(&mut self, kernel: Builder, cubes: u32, buffers: &[&[u8]]) -> Vec<Vec<u8>> {
        let module = self.load(kernel.finish()).unwrap();
        let memories: Vec<_> =
            buffers.iter().map(|bytes| (self.upload(bytes), bytes.len())).collect();
        let spans: Vec<_> = memories.iter().map(|(memory, len)| span(&**memory, 0, *len)).collect();
        self.launch(&*module, Cubes::Direct([cubes, 1, 1]), &spans, &[]);
        memories.iter().map(|(memory, len)| self.download(&**memory, *len)).collect()
    }
}

pub fn span(memory: &dyn backend::Memory, offset: usize, len: usize) -> Span<'_> {
    Span { memory, offset: offset as u64, len: len as u64 }
}

fn download(stream: &mut dyn Stream, memory: &dyn backend::Memory, len: usize) -> Vec<u8> {
    let readback = stream.read(span(memory, 0, len.next_multiple_of(4))).unwrap();
    stream.record_event(false).unwrap().wait().unwrap();
    let mut result = Vec::new();
    readback.finish(&mut |bytes| result = bytes[..len].to_vec()).unwrap();
    result
}
