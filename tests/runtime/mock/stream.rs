//! The mock's streams, whose commands wait in their lanes.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use cubecl::{Error, Result};
use cubecl_runtime::backend::{
    Backend, Commands, Cubes, Dispatch, Event, Graph, Memory, Readback, Span, Stream, downcast,
};

use super::{Command, Lane, Mock, MockMemory, MockModule, Style, World, broken};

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

pub(super) struct MockStream {
    pub mock: Mock,
    pub lane: usize,
    pub captured: Option<Vec<Command>>,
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
