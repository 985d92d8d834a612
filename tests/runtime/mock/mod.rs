//! A back end that is as unhelpful as the contract allows, over the CPU device.
//!
//! No command runs until something waits for it, so missing order shows as wrong data. It notes each
//! broken promise of the runtime's, and can fail any one call, or every call from that one on.

mod stream;

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use cubecl::{ComputeClient, DeviceInfo, DiskCache, Error, Result};
use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{Backend, Compiled, Memory, Module, Pinned, Span, Stream, Target};
use cubecl_runtime::interop;

use stream::MockStream;

/// Which real back end the mock resembles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Pinned memory, graphs and a compiler.
    Cuda,
    /// Readbacks, and transfers of whole words.
    Wgpu,
}

pub const STYLES: [Style; 2] = [Style::Cuda, Style::Wgpu];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Once,
    DeviceLost,
}

type Command = Arc<dyn Fn(&mut World) -> Result<()> + Send + Sync>;

#[derive(Default)]
struct Lane {
    pending: VecDeque<Command>,
    done: usize,
}

/// The state of the device, for tests to read and set.
pub struct World {
    pub calls: usize,
    /// The call, counting from 1, that fails.
    pub failure: Option<(usize, Failure)>,
    pub capacity: u64,
    /// The name of a kernel that the driver will not launch.
    pub refused_kernel: &'static str,
    pub compilations: usize,
    pub graph_replays: usize,
    pub most_pending: usize,
    pub violations: Vec<String>,
    cpu: Box<dyn Stream>,
    lanes: Vec<Lane>,
    allocations: Vec<(Weak<dyn Memory>, u64)>,
    pinned: Vec<Weak<Pages>>,
}

impl World {
    fn is_lost(&self) -> bool {
        matches!(self.failure, Some((at, Failure::DeviceLost)) if self.calls >= at)
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.allocations
            .iter()
            .filter(|(memory, _)| memory.strong_count() > 0)
            .map(|(_, bytes)| bytes)
            .sum()
    }

    fn run(&mut self, lane: usize, until: usize) -> Result<()> {
        while self.lanes[lane].done < until {
            let command = self.lanes[lane].pending.pop_front().unwrap();
            if let Err(error) = command(self) {
                self.violations.push(error.to_string());
            }
            self.lanes[lane].done += 1;
        }
        Ok(())
    }

    /// Runs all that is queued, which shows whether any of it has lost its memory.
    pub fn drain(&mut self) {
        for lane in 0..if self.is_lost() { 0 } else { self.lanes.len() } {
            self.run(lane, self.lanes[lane].done + self.lanes[lane].pending.len()).unwrap();
        }
    }

    fn check_pinned(&self, address: usize, len: u64) -> Result<()> {
        let holds = |pages: Arc<Pages>| {
            let start = pages.0.as_ptr().addr();
            start <= address && address + len as usize <= start + size_of_val(&*pages.0)
        };
        let is_held = self.pinned.iter().filter_map(Weak::upgrade).any(holds);
        is_held.then_some(()).ok_or_else(|| broken("pinned memory was freed while in use"))
    }
}

fn broken(promise: &str) -> Error {
    Error::Unsupported(promise.into())
}

#[derive(Clone)]
pub struct Mock {
    style: Style,
    cpu: Arc<dyn Backend>,
    world: Arc<Mutex<World>>,
}

impl Mock {
    pub fn new(style: Style) -> Self {
        let cpu = cubecl_cpu::open(&cubecl_cpu::Profile::default()).unwrap();
        let world = World {
            calls: 0,
            failure: None,
            capacity: u64::MAX,
            refused_kernel: "",
            compilations: 0,
            graph_replays: 0,
            most_pending: 0,
            violations: Vec::new(),
            cpu: cpu.create_stream().unwrap(),
            lanes: Vec::new(),
            allocations: Vec::new(),
            pinned: Vec::new(),
        };
        Self { style, cpu, world: Arc::new(Mutex::new(world)) }
    }

    /// A device with fresh caches, as a new process would have.
    pub fn client(&self) -> Result<ComputeClient> {
        let client = interop::client(Arc::new(self.clone()))?;
        client.set_disk_cache(DiskCache::off());
        Ok(client)
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    #[track_caller]
    pub fn assert_promises_kept(&self) {
        let mut world = self.world();
        world.drain();
        let violations = world.violations.clone();
        drop(world);
        assert_eq!(violations, [""; 0], "{:?}", self.style);
    }

    /// Counts a call, and fails it if its turn has come.
    fn call(&self, operation: &'static str) -> Result<MutexGuard<'_, World>> {
        let mut world = self.world();
        world.calls += 1;
        if world.is_lost() {
            Err(Error::DeviceLost("injected".into()))
        } else if world.failure == Some((world.calls, Failure::Once)) {
            Err(Error::Driver { operation, message: "injected".into() })
        } else {
            Ok(world)
        }
    }
}

impl Target for Mock {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        self.call("source").and_then(|_| self.cpu.source(kernel))
    }

    fn compiler(&self) -> Option<&str> {
        (self.style == Style::Cuda).then_some("mock")
    }

    fn compile(&self, _: &ValidKernel, source: &str) -> Result<Compiled> {
        self.call("compile")?.compilations += 1;
        Ok(Compiled { binary: source.into(), log: String::new() })
    }
}

impl Backend for Mock {
    fn load(&self, kernel: &ValidKernel, binary: &[u8]) -> Result<Box<dyn Module>> {
        let mut world = self.call("load")?;
        if self.style == Style::Cuda && binary != self.cpu.source(kernel)?.as_bytes() {
            world.violations.push(format!("`{}` was given another kernel's binary", kernel.name));
        }
        if world.allocated_bytes() >= world.capacity {
            return Err(Error::OutOfMemory { bytes: 0, reason: "the mock is full".into() });
        }
        Ok(Box::new(MockModule(self.cpu.load(kernel, &[])?.into(), kernel.name.clone())))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        let mut world = self.call("allocate")?;
        if world.allocated_bytes() + bytes > world.capacity {
            return Err(Error::OutOfMemory { bytes, reason: "the mock is full".into() });
        }
        let memory: Arc<dyn Memory> = self.cpu.allocate(bytes)?.into();
        let garbage = vec![0xa5; bytes.min(1 << 20) as usize];
        world
            .cpu
            .write(Span { memory: &*memory, offset: 0, len: garbage.len() as u64 }, &garbage)?;
        world.allocations.push((Arc::downgrade(&memory), bytes));
        Ok(Box::new(MockMemory(memory)))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Option<Box<dyn Pinned>>> {
        if self.style == Style::Wgpu {
            return Ok(None);
        }
        let pages =
            Arc::new(Pages((0..bytes.div_ceil(4096)).map(|_| Page([0xa5; 4096].into())).collect()));
        self.call("allocate_pinned")?.pinned.push(Arc::downgrade(&pages));
        Ok(Some(Box::new(MockPinned(pages))))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        let mut world = self.call("create_stream")?;
        world.lanes.push(Lane::default());
        Ok(Box::new(MockStream { mock: self.clone(), lane: world.lanes.len() - 1, captured: None }))
    }

    fn transfer_alignment(&self) -> u64 {
        if self.style == Style::Wgpu { 4 } else { 1 }
    }
}

struct MockModule(Arc<dyn Module>, String);

impl Module for MockModule {}

struct MockMemory(Arc<dyn Memory>);

impl Memory for MockMemory {}

#[repr(align(4096))]
struct Page(#[expect(dead_code, reason = "reached by address")] std::cell::UnsafeCell<[u8; 4096]>);

// SAFETY: the bytes are reached only by address, under the runtime's promises.
unsafe impl Sync for Page {}

struct Pages(Box<[Page]>);

struct MockPinned(Arc<Pages>);

// SAFETY: the pages are aligned, do not move, and may be written through a shared reference.
unsafe impl Pinned for MockPinned {
    fn address(&self) -> NonNull<u8> {
        NonNull::from(&*self.0.0).cast()
    }
}
