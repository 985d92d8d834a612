//! Launches, and the panics and prints that come back from them.
//!
//! A *fault* is a kernel's panic, or a finding of the checker. The host learns of one only when it
//! *examines* a queue, by reading its report buffer, which is long after the launch.
//!
//! A queue's life is cut into *epochs*. Each ends when its fault is returned to the user and the
//! record is cleared. The buffer holds only the first panic, so later ones of the epoch go unseen:
//! all that its kernels write from the faulting launch on counts as *spoiled*. `taint` follows
//! those results through later commands.

use core::panic::AssertUnwindSafe;
use core::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::messages::{KernelInfo, KernelRegistry, Origin};
use super::{Driver, Marker, PendingRead, Queue, Sources, State};
use crate::backend::report::{FAULT, PRINT_USED, WORDS};
use crate::backend::{Cubes, Dispatch, Graph, Memory, Span, Stream};
use crate::kernels::Loaded;
use crate::{Error, Result, has_ended, lock};

#[derive(Clone)]
struct Fault {
    serial: u64,
    error: Error,
}

pub(super) struct Epoch {
    queue: Weak<Queue>,
    fault: OnceLock<Fault>,
    /// The commands up to this serial are known not to have faulted.
    examined: AtomicU64,
}

impl Epoch {
    fn new(queue: Weak<Queue>, examined: u64) -> Arc<Self> {
        Arc::new(Self { queue, fault: OnceLock::new(), examined: examined.into() })
    }

    /// An epoch that belongs to no queue and has failed from its start. It taints memory whose
    /// contents are invalid for another reason than a panic.
    pub fn failed(error: Error) -> Arc<Self> {
        let epoch = Self::new(Weak::new(), 0);
        epoch.fault.get_or_init(|| Fault { serial: 0, error });
        epoch
    }

    /// Whether it is a queue's, and not one of [`Epoch::failed`].
    pub fn has_queue(&self) -> bool {
        !self.queue.ptr_eq(&Weak::new())
    }

    pub fn has_examined(&self, serial: u64) -> bool {
        self.examined.load(Ordering::Acquire) >= serial || self.fault.get().is_some()
    }

    /// The fault that has been found up to this serial.
    pub fn fault_by(&self, serial: u64) -> Option<&Error> {
        self.fault.get().filter(|fault| fault.serial <= serial).map(|fault| &fault.error)
    }

    /// Waits until it is known whether anything up to this serial faulted.
    pub fn examine_up_to(&self, serial: u64) -> Result<()> {
        match self.queue.upgrade() {
            _ if self.has_examined(serial) => Ok(()),
            Some(queue) => queue.examine(queue.read_report()?),
            None => Err(Error::Driver {
                operation: "asking a stream for its panics",
                message: "the call failed when the stream was dropped".into(),
            }),
        }
    }
}

type PrintSink = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Reports {
    /// Allocated at the first launch.
    pub buffer: Option<Box<dyn Memory>>,
    pub epoch: Arc<Epoch>,
    /// How many epochs have ended.
    faults: u64,
    /// The last launch that could have panicked.
    last_checked: u64,
    /// The serials of the first and last graph replay that may be unexamined. A panic in a graph
    /// does not say which replay it was in, so it is put down to the first.
    replays: (u64, u64),
    may_have_printed: bool,
    /// The first fault that `Stream::launch` returned, as the checker does. It is reported later,
    /// like one in the report buffer.
    launch_fault: Option<Fault>,
    /// The other epochs that commands have computed from. The user hears of their faults here too.
    inherited: Sources,
    print_sink: Option<PrintSink>,
}

impl Reports {
    pub fn new(queue: Weak<Queue>) -> Self {
        Self {
            buffer: None,
            epoch: Epoch::new(queue, 0),
            faults: 0,
            last_checked: 0,
            replays: (0, 0),
            may_have_printed: false,
            launch_fault: None,
            inherited: Sources::default(),
            print_sink: None,
        }
    }

    /// Whether there can be no fault or print left to give to the user.
    pub fn is_settled(&self) -> bool {
        self.epoch.has_examined(self.last_checked)
            && self.epoch.fault.get().is_none()
            && self.launch_fault.is_none()
            && self.inherited.is_empty()
            && !self.may_have_printed
    }

    /// Notes the sources of what the latest command read.
    pub fn inherit(&mut self, mut sources: Sources) {
        sources.drop_epoch(&self.epoch);
        if !sources.is_empty() {
            self.inherited.merge(&sources);
        }
    }
}

fn words(buffer: &dyn Memory, start: usize, end: usize) -> Span<'_> {
    Span { memory: buffer, offset: 4 * start as u64, len: 4 * (end - start) as u64 }
}

impl State {
    /// The stream and its report buffer.
    #[inline]
    pub fn stream_and_report(&mut self, driver: &Driver) -> Result<(&mut dyn Stream, &dyn Memory)> {
        let buffer = match &mut self.reports.buffer {
            Some(buffer) => buffer,
            vacant => {
                let buffer = driver.backend.allocate(4 * WORDS as u64)?;
                self.stream.zero(words(&*buffer, 0, WORDS))?;
                vacant.insert(buffer)
            }
        };
        Ok((&mut *self.stream, &**buffer))
    }

    #[inline]
    pub fn launch(
        &mut self,
        driver: &Driver,
        kernel: &Loaded,
        cubes: Cubes<'_>,
        buffers: &[Span<'_>],
        scalars: &[u64],
    ) -> Result<()> {
        let serial = self.serial;
        let (stream, report) = self.stream_and_report(driver)?;
        let mut dispatch = Dispatch::new(&*kernel.module, cubes, buffers, scalars, report);
        dispatch.tag = kernel.info.tag(serial);
        match stream.launch(&dispatch) {
            Err(error @ Error::Check(_)) => {
                _ = self.reports.launch_fault.get_or_insert(Fault { serial, error })
            }
            outcome => outcome?,
        }
        self.expect_reports(&kernel.info);
        Ok(())
    }

    pub fn replay<'a>(
        &mut self,
        graph: &dyn Graph,
        kernels: impl Iterator<Item = &'a KernelInfo>,
    ) -> Result<()> {
        self.stream.replay(graph)?;
        let Reports { replays: (first, last), epoch, .. } = &mut self.reports;
        if epoch.has_examined(*last) {
            *first = self.serial;
        }
        *last = self.serial;
        kernels.for_each(|info| self.expect_reports(info));
        Ok(())
    }

    fn expect_reports(&mut self, info: &KernelInfo) {
        if info.may_panic {
            self.reports.last_checked = self.serial;
        }
        self.reports.may_have_printed |= info.prints;
    }
}

/// A queued read of the report buffer, which tells whether the work before it faulted. Several may
/// be pending at once.
pub(crate) struct PendingReport {
    pub marker: Marker,
    epoch: Arc<Epoch>,
    /// The read, and a snapshot of the registry, since the cache may evict a kernel that the report
    /// names before it is decoded. `None` if no kernel can have written anything.
    report: Option<(PendingRead, KernelRegistry)>,
    first_replay: u64,
    launch_fault: Option<Fault>,
}

impl Queue {
    pub fn set_print_sink(&self, sink: PrintSink) {
        self.lock().reports.print_sink = Some(sink);
    }

    /// Frees the report buffer of a queue that will launch nothing more, if it has nothing to tell.
    /// Otherwise each buffer that outlives its client would hold on to one.
    pub fn retire(&self) {
        let mut state = self.lock();
        if !state.reports.is_settled() {
            return;
        }
        let (buffer, serial) = (state.reports.buffer.take(), state.serial);
        state.reports.epoch.examined.fetch_max(serial, Ordering::AcqRel);
        drop(state);
        if buffer.is_some() && !has_ended(self.wait_until(serial)) {
            core::mem::forget(buffer);
        }
    }

    /// Queues a read of as much of the report buffer as kernels could have written.
    pub fn read_report(&self) -> Result<PendingReport> {
        let state = &mut *self.lock();
        let State { stream, serial, reports, .. } = state;
        let unexamined = !reports.epoch.has_examined(reports.last_checked);
        let mut report = None;
        if let Some(buffer) = reports.buffer.as_deref()
            && (unexamined || reports.may_have_printed)
        {
            *serial += 1;
            let end = if reports.may_have_printed { WORDS } else { PRINT_USED };
            report = Some(PendingRead::start(&self.driver, &mut **stream, words(buffer, 0, end))?);
            if reports.may_have_printed {
                stream.zero(words(buffer, PRINT_USED, WORDS))?;
                reports.may_have_printed = false;
            }
        }
        let (marker, reports) = (state.mark()?, &state.reports);
        Ok(PendingReport {
            report: report
                .map(|report| (report.until(&marker), lock(&self.driver.registry).clone())),
            marker,
            epoch: reports.epoch.clone(),
            first_replay: reports.replays.0,
            launch_fault: reports.launch_fault.clone(),
        })
    }

    /// As [`Queue::examine`], and also examines the other queues whose results this one has read.
    pub fn examine_with_inputs(&self, pending: PendingReport) -> Result<()> {
        self.examine(pending)?;
        let inherited = self.lock().reports.inherited.clone();
        inherited.examine()
    }

    /// Waits for the read, notes the first fault in its epoch, and passes on the prints.
    pub(super) fn examine(&self, mut pending: PendingReport) -> Result<()> {
        self.wait(&pending.marker)?;
        let mut report = None;
        if let Some((read, registry)) = pending.report.take() {
            let mut words = Vec::new();
            read.finish(&mut |bytes| words = to_words(bytes))?;
            report = Some((words, registry));
        }
        let recorded = report.as_ref().and_then(|(words, registry)| pending.fault(words, registry));
        match pending.launch_fault.into_iter().chain(recorded).min_by_key(|fault| fault.serial) {
            Some(first) => _ = pending.epoch.fault.get_or_init(|| first),
            None => _ = pending.epoch.examined.fetch_max(pending.marker.serial, Ordering::AcqRel),
        }
        report.map_or(Ok(()), |(words, registry)| self.deliver_prints(&words, &registry))
    }

    /// Returns a fault that has been found in this queue's work, or in another's whose results it
    /// read. After one of its own the queue starts the next epoch.
    pub fn take_fault(&self) -> Result<()> {
        let State { stream, serial, reports, .. } = &mut *self.lock();
        let inherited = reports.inherited.take_fault();
        let Some(fault) = reports.epoch.fault.get().cloned() else { return inherited };
        *serial += 1;
        // While the record is not cleared the epoch goes on, and the fault is returned again.
        let buffer = reports.buffer.as_deref();
        if buffer.is_none_or(|buffer| stream.zero(words(buffer, FAULT, FAULT + 1)).is_ok()) {
            reports.epoch = Epoch::new(reports.epoch.queue.clone(), *serial);
            reports.faults += 1;
            reports.launch_fault = None;
        }
        Err(fault.error)
    }

    /// How many of its own faults it has returned.
    pub fn faults_reported(&self) -> u64 {
        self.lock().reports.faults
    }

    /// A panic in the user's sink becomes an error. Unwinding would be lost or fatal here, since
    /// this may run in a drop, or on a thread that nobody joins.
    fn deliver_prints(&self, report: &[u32], registry: &KernelRegistry) -> Result<()> {
        if report.len() < WORDS {
            return Ok(());
        }
        let sink = self.lock().reports.print_sink.clone();
        let emit = |text: &str| sink.as_ref().map_or_else(|| print!("{text}"), |sink| sink(text));
        let deliver = AssertUnwindSafe(|| registry.decode_prints(report, emit));
        std::panic::catch_unwind(deliver).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let message = text.unwrap_or("the sink panicked").into();
            Error::Driver { operation: "passing on a kernel's prints", message }
        })
    }
}

impl PendingReport {
    /// The fault in a report buffer, with the command that it goes back to.
    fn fault(&self, report: &[u32], registry: &KernelRegistry) -> Option<Fault> {
        let (error, origin) = registry.decode_panic(report)?;
        let unexamined = self.epoch.examined.load(Ordering::Acquire) + 1;
        let serial = match origin {
            Origin::Unknown => unexamined,
            Origin::Replay => self.first_replay.max(unexamined),
            Origin::Launch { low_serial } => {
                let now = self.marker.serial;
                now.saturating_sub((now as u32).wrapping_sub(low_serial).into())
            }
        };
        Some(Fault { serial, error })
    }
}

fn to_words(bytes: &[u8]) -> Vec<u32> {
    let mut words = vec![0; bytes.len() / 4];
    bytemuck::cast_slice_mut(&mut words).copy_from_slice(bytes);
    words
}
