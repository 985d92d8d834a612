//! A kernel with its arguments, and what becomes of them.

use std::any::TypeId;
use std::hash::Hasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cubecl_cpu::Profile;
use cubecl_ir::{Constant, DType, Kernel};
use cubecl_runtime::launch::Launch;
use cubecl_runtime::{ComputeClient, CubeCount, CubeDim, Error, Grid, Result, interop};

#[derive(Clone)]
pub struct Case {
    pub kernel: Kernel,
    pub cubes: [u32; 3],
    pub buffers: Vec<Vec<Constant>>,
    pub scalars: Vec<Constant>,
}

pub struct Outcome {
    /// The buffers afterwards, or the line, cube, unit and message of the panic.
    pub buffers: Result<Vec<Vec<Constant>>, Panic>,
    pub printed: String,
}

pub type Panic = (u32, [u32; 3], u32, String);

pub fn cpu(profile: &Profile) -> ComputeClient {
    interop::client(cubecl_cpu::open(profile).unwrap()).unwrap()
}

/// Runs `test` on each device, and on the first wgpu device also as GPUs with the fewest and the
/// most optional features would use it.
pub fn each_device(mut test: impl FnMut(&ComputeClient)) {
    common::each_device(|client| {
        test(client);
        #[cfg(feature = "wgpu")]
        if client.info().id == "wgpu:0" {
            for profile in [cubecl_wgpu::Profile::Baseline, cubecl_wgpu::Profile::Desktop] {
                println!("with the {profile:?} profile");
                test(&interop::client(cubecl_wgpu::open_as(0, profile).unwrap()).unwrap());
            }
        }
    });
}

impl Case {
    /// A case whose buffers are zeros, of these lengths.
    pub fn zeroed(kernel: Kernel, cubes: u32, lens: &[u32]) -> Self {
        let zeros = |ty, len| vec![Constant::from_bits(ty, 0); len as usize];
        let buffers = kernel.buffers().zip(lens).map(|(memory, &len)| zeros(memory.ty, len));
        Self { buffers: buffers.collect(), kernel, cubes: [cubes, 1, 1], scalars: Vec::new() }
    }

    pub fn run(&self, client: &ComputeClient) -> Result<Outcome> {
        let client = client.new_stream()?;
        let printed = Arc::new(Mutex::new(String::new()));
        let sink = printed.clone();
        client.on_print(move |text| sink.lock().unwrap().push_str(text));
        let buffers = match self.launch(&client) {
            Ok(buffers) => Ok(buffers),
            Err(Error::KernelPanic(at)) => Err((at.line, at.cube, at.unit, at.message)),
            Err(error) => return Err(error),
        };
        Ok(Outcome { buffers, printed: printed.lock().unwrap().clone() })
    }

    fn launch(&self, client: &ComputeClient) -> Result<Vec<Vec<Constant>>> {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let buffers = self.buffers.iter().map(|values| client.upload(&to_bytes(values)));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let ([x, y, z], [width, height, depth]) = (self.cubes, self.kernel.cube_dim);
        let grid = Grid::new(CubeCount::new_3d(x, y, z), CubeDim::new_3d(width, height, depth));
        let mut launch = Launch::new(client, grid, TypeId::of::<Self>(), &self.kernel.name);
        launch.identity().write_u64(LAUNCHES.fetch_add(1, Relaxed));
        for (buffer, memory) in buffers.iter().zip(self.kernel.buffers()) {
            launch.buffer(&memory.name, buffer.binding(), memory.is_writable(), 16);
        }
        self.scalars.iter().for_each(|scalar| launch.scalar(scalar.bits()));
        launch.submit(&|_, _| Ok(self.kernel.clone()))?;
        client.sync()?;
        (buffers.iter().zip(self.kernel.buffers()))
            .map(|(buffer, memory)| Ok(from_bytes(memory.ty, &client.download(buffer)?)))
            .collect()
    }
}

fn to_bytes(values: &[Constant]) -> Vec<u8> {
    let bytes = |value: &Constant| value.bits().to_le_bytes().into_iter().take(value.ty().size());
    values.iter().flat_map(bytes).collect()
}

fn from_bytes(ty: DType, bytes: &[u8]) -> Vec<Constant> {
    let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(ty.size()).map(|bytes| Constant::from_bits(ty, bits(bytes))).collect()
}
