//! A back end that is as unhelpful as the contract allows, over the CPU device.
//!
//! No command runs until something waits for it, so missing order shows as wrong data. It notes each
//! broken promise of the runtime's, and can fail any one call, or every call from that one on.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use cubecl::{ComputeClient, DeviceInfo, DiskCache, Error, Result};
use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{
    self, Backend, Commands, Cubes, Dispatch, Event, Graph, Memory, Module, Pinned, Readback, Span,
    Stream, Target, downcast,
};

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
        let client = backend::client(Arc::new(self.clone()))?;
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

    fn compile(&self, _: &ValidKernel, source: &str) -> Result<Vec<u8>> {
        self.call("compile")?.compilations += 1;
        Ok(source.into())
    }
}

impl Backend for Mock {
    fn load(&self, kernel: &ValidKernel, binary: &[u8]) -> Result<Box<dyn Module>> {
        let mut world = self.call("load")?;
        if self.style == Style::Cuda && binary != self.cpu.source(kernel)?.as_bytes() {
            world.violations.push(format!("`{}` was given another kernel's binary", kernel.name));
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

/// A span that does not keep its memory alive.
struct Place(Weak<dyn Memory>, u64, u64);

impl Place {
    fn of(span: Span<'_>) -> Result<Self> {
        Ok(Self(Arc::downgrade(&downcast::<MockMemory>(span.memory)?.0), span.offset, span.len))
    }

    fn memory(&self) -> Result<Arc<dyn Memory>> {
        self.0.upgrade().ok_or_else(|| broken("memory was freed while in use"))
    }

    fn on<'a>(&self, memory: &'a Arc<dyn Memory>) -> Span<'a> {
        Span { memory: &**memory, offset: self.1, len: self.2 }
    }

    fn read(&self, world: &mut World, receive: &mut dyn FnMut(&[u8])) -> Result<()> {
        world.cpu.read(self.on(&self.memory()?))?.finish(receive)
    }
}

struct MockStream {
    mock: Mock,
    lane: usize,
    captured: Option<Vec<Command>>,
}

impl MockStream {
    fn queue(
        &mut self,
        operation: &'static str,
        command: impl Fn(&mut World) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let mut world = self.mock.call(operation)?;
        match &mut self.captured {
            Some(commands) => commands.push(Arc::new(command)),
            None => world.lanes[self.lane].pending.push_back(Arc::new(command)),
        }
        world.most_pending = world.most_pending.max(world.lanes[self.lane].pending.len());
        Ok(())
    }

    fn transferred(&self, span: Span<'_>) -> Result<Place> {
        if span.len == 0 || !(span.offset | span.len).is_multiple_of(self.mock.transfer_alignment())
        {
            let violation = format!("a transfer of {} bytes at {}", span.len, span.offset);
            self.mock.world().violations.push(violation);
        }
        Place::of(span)
    }
}

impl Stream for MockStream {
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let MockModule(module, name) = downcast(dispatch.module)?;
        if *name == self.mock.world().refused_kernel {
            return Err(Error::Launch { kernel: name.clone(), message: "refused".into() });
        }
        let Cubes::Direct(count) = dispatch.cubes else { return Err(broken("an indirect launch")) };
        let report = Place::of(Span { memory: dispatch.report, offset: 0, len: 0 })?;
        let places =
            dispatch.buffers.iter().map(|&span| Place::of(span)).collect::<Result<Vec<_>>>()?;
        let (module, scalars, tag) = (module.clone(), dispatch.scalars.to_vec(), dispatch.tag);
        self.queue("launch", move |world| {
            let memories = places.iter().map(Place::memory).collect::<Result<Vec<_>>>()?;
            let spans = Vec::from_iter(
                places.iter().zip(&memories).map(|(place, memory)| place.on(memory)),
            );
            let report = report.memory()?;
            let mut dispatch =
                Dispatch::new(&*module, Cubes::Direct(count), &spans, &scalars, &*report);
            dispatch.tag = tag;
            world.cpu.launch(&dispatch)
        })
    }

    fn write(&mut self, to: Span<'_>, data: &[u8]) -> Result<()> {
        let (to, data) = (self.transferred(to)?, data.to_vec());
        self.queue("write", move |world| world.cpu.write(to.on(&to.memory()?), &data))
    }

    fn read(&mut self, from: Span<'_>) -> Result<Box<dyn Readback>> {
        let (from, bytes) = (self.transferred(from)?, Arc::new(Mutex::new(Vec::new())));
        let readback = MockReadback(self.mock.clone(), bytes.clone());
        self.queue("read", move |world| {
            from.read(world, &mut |read| *bytes.lock().unwrap() = read.into())
        })?;
        Ok(Box::new(readback))
    }

    unsafe fn write_pinned(&mut self, to: Span<'_>, from: *const u8) -> Result<()> {
        let (to, from) = (self.transferred(to)?, from.expose_provenance());
        self.queue("write_pinned", move |world| {
            world.check_pinned(from, to.2)?;
            // SAFETY: the bytes lie in pinned memory that is alive.
            let data = unsafe { std::slice::from_raw_parts(from as *const u8, to.2 as usize) };
            world.cpu.write(to.on(&to.memory()?), data)
        })
    }

    unsafe fn read_pinned(&mut self, from: Span<'_>, to: *mut u8) -> Result<()> {
        let (from, to) = (self.transferred(from)?, to.expose_provenance());
        self.queue("read_pinned", move |world| {
            world.check_pinned(to, from.2)?;
            // SAFETY: the bytes lie in pinned memory that is alive.
            from.read(world, &mut |read| unsafe {
                (to as *mut u8).copy_from(read.as_ptr(), read.len())
            })
        })
    }

    fn copy(&mut self, from: Span<'_>, to: Span<'_>) -> Result<()> {
        let (from, to) = (self.transferred(from)?, self.transferred(to)?);
        self.queue("copy", move |world| {
            world.cpu.copy(from.on(&from.memory()?), to.on(&to.memory()?))
        })
    }

    fn zero(&mut self, span: Span<'_>) -> Result<()> {
        let place = self.transferred(span)?;
        self.queue("zero", move |world| world.cpu.zero(place.on(&place.memory()?)))
    }

    fn record_event(&mut self, _: bool) -> Result<Box<dyn Event>> {
        let world = self.mock.call("record_event")?;
        let Lane { pending, done } = &world.lanes[self.lane];
        Ok(Box::new(MockEvent {
            mock: self.mock.clone(),
            lane: self.lane,
            position: done + pending.len(),
        }))
    }

    fn wait_for(&mut self, event: &dyn Event) -> Result<()> {
        let &MockEvent { lane, position, .. } = downcast(event)?;
        self.queue("wait_for", move |world| world.run(lane, position))
    }

    fn capture(&mut self, commands: &mut Commands<'_>) -> Result<Option<Box<dyn Graph>>> {
        if self.mock.style == Style::Wgpu {
            return Ok(None);
        }
        self.captured = Some(Vec::new());
        let outcome = commands(self);
        let graph = MockGraph(Arc::new(self.captured.take().unwrap()));
        outcome.map(|()| Some(Box::new(graph) as _))
    }

    fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        let commands = Arc::downgrade(&downcast::<MockGraph>(graph)?.0);
        self.queue("replay", move |world| {
            world.graph_replays += 1;
            let commands =
                commands.upgrade().ok_or_else(|| broken("a graph was freed while in use"))?;
            commands.iter().try_for_each(|command| command(world))
        })
    }
}

struct MockGraph(Arc<Vec<Command>>);

impl Graph for MockGraph {}

struct MockReadback(Mock, Arc<Mutex<Vec<u8>>>);

impl Readback for MockReadback {
    fn finish(self: Box<Self>, receive: &mut dyn FnMut(&[u8])) -> Result<()> {
        drop(self.0.call("finish")?);
        receive(&self.1.lock().unwrap());
        Ok(())
    }
}

struct MockEvent {
    mock: Mock,
    lane: usize,
    position: usize,
}

impl Event for MockEvent {
    fn is_done(&self) -> Result<bool> {
        let mut world = self.mock.call("is_done")?;
        let done = world.lanes[self.lane].done;
        world.run(self.lane, self.position.min(done + 1))?;
        Ok(done >= self.position)
    }

    fn wait(&self) -> Result<()> {
        self.mock.call("wait")?.run(self.lane, self.position)
    }

    fn elapsed_since(&self, _: &dyn Event) -> Result<Duration> {
        self.mock.call("elapsed_since").and(Err(broken("the mock has no clock")))
    }
}
