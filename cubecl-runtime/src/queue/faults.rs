//! Launches, and the panics and prints that come back from them.
//!
//! A queue's life is cut into epochs, each of which ends when its fault is returned to the user.
//! The report buffer holds one panic at a time, so what an epoch's kernels write from the faulting
//! launch on is spoiled. `taint` follows those results.

use core::panic::AssertUnwindSafe;
use core::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::messages::{Culprit, Speaker, Speakers};
use super::{Driver, Incoming, Marker, Queue, Sources, State};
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
    /// Whether anything up to this serial faulted is known.
    examined: AtomicU64,
}

impl Epoch {
    fn new(queue: Weak<Queue>, examined: u64) -> Arc<Self> {
        Arc::new(Self { queue, fault: OnceLock::new(), examined: examined.into() })
    }

    /// An epoch of no queue, which has failed from its start.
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
            Some(queue) => queue.examine(queue.inquire()?),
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
    /// The last launch that could have panicked.
    last_checked: u64,
    /// The first and last replay since a time when all had been examined.
    replays: (u64, u64),
    may_have_printed: bool,
    /// The first fault that the back end itself returned.
    held: Option<Fault>,
    /// The other epochs that commands have computed from. The user hears of their faults here too.
    inherited: Sources,
    print_sink: Option<PrintSink>,
}

impl Reports {
    pub fn new(queue: Weak<Queue>) -> Self {
        Self {
            buffer: None,
            epoch: Epoch::new(queue, 0),
            last_checked: 0,
            replays: (0, 0),
            may_have_printed: false,
            held: None,
            inherited: Sources::default(),
            print_sink: None,
        }
    }

    pub fn is_settled(&self) -> bool {
        self.epoch.has_examined(self.last_checked)
            && self.epoch.fault.get().is_none()
            && self.held.is_none()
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
        dispatch.tag = kernel.speaker.tag(serial);
        match stream.launch(&dispatch) {
            Err(error @ Error::Check(_)) => {
                _ = self.reports.held.get_or_insert(Fault { serial, error })
            }
            outcome => outcome?,
        }
        self.expect_reports(&kernel.speaker);
        Ok(())
    }

    pub fn replay<'a>(
        &mut self,
        graph: &dyn Graph,
        kernels: impl Iterator<Item = &'a Speaker>,
    ) -> Result<()> {
        self.stream.replay(graph)?;
        let Reports { replays: (first, last), epoch, .. } = &mut self.reports;
        if epoch.has_examined(*last) {
            *first = self.serial;
        }
        *last = self.serial;
        kernels.for_each(|speaker| self.expect_reports(speaker));
        Ok(())
    }

    fn expect_reports(&mut self, speaker: &Speaker) {
        if speaker.checks {
            self.reports.last_checked = self.serial;
        }
        self.reports.may_have_printed |= speaker.prints;
    }
}

/// A question to the device about the work up to some point. Several may be open at once.
pub(crate) struct Inquiry {
    pub marker: Marker,
    epoch: Arc<Epoch>,
    /// With the kernels that it may speak of, which the cache may drop in the meantime.
    report: Option<(Incoming, Speakers)>,
    first_replay: u64,
    held: Option<Fault>,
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
    pub fn inquire(&self) -> Result<Inquiry> {
        let state = &mut *self.lock();
        let State { stream, serial, reports, .. } = state;
        let unexamined = !reports.epoch.has_examined(reports.last_checked);
        let mut report = None;
        if let Some(buffer) = reports.buffer.as_deref()
            && (unexamined || reports.may_have_printed)
        {
            *serial += 1;
            let end = if reports.may_have_printed { WORDS } else { PRINT_USED };
            report = Some(Incoming::start(&self.driver, &mut **stream, words(buffer, 0, end))?);
            if reports.may_have_printed {
                stream.zero(words(buffer, PRINT_USED, WORDS))?;
                reports.may_have_printed = false;
            }
        }
        let (marker, reports) = (state.mark()?, &state.reports);
        Ok(Inquiry {
            report: report
                .map(|report| (report.until(&marker), lock(&self.driver.speakers).clone())),
            marker,
            epoch: reports.epoch.clone(),
            first_replay: reports.replays.0,
            held: reports.held.clone(),
        })
    }

    /// As [`Queue::examine`], and then waits to know about the work that this queue computed from.
    pub fn conclude(&self, inquiry: Inquiry) -> Result<()> {
        self.examine(inquiry)?;
        let inherited = self.lock().reports.inherited.clone();
        inherited.examine()
    }

    /// Waits for the answer, notes the first fault in its epoch, and passes on the prints.
    pub(super) fn examine(&self, mut inquiry: Inquiry) -> Result<()> {
        self.wait(&inquiry.marker)?;
        let mut report = None;
        if let Some((incoming, speakers)) = inquiry.report.take() {
            let mut words = Vec::new();
            incoming.finish(&mut |bytes| words = to_words(bytes))?;
            report = Some((words, speakers));
        }
        let recorded = report.as_ref().and_then(|(words, speakers)| inquiry.fault(words, speakers));
        match inquiry.held.into_iter().chain(recorded).min_by_key(|fault| fault.serial) {
            Some(first) => _ = inquiry.epoch.fault.get_or_init(|| first),
            None => _ = inquiry.epoch.examined.fetch_max(inquiry.marker.serial, Ordering::AcqRel),
        }
        report.map_or(Ok(()), |(words, speakers)| self.deliver_prints(&words, &speakers))
    }

    /// Returns the fault that was found here or in what was computed from, if any. After one of
    /// its own the queue starts the next epoch.
    pub fn take_fault(&self) -> Result<()> {
        let State { stream, serial, reports, .. } = &mut *self.lock();
        let inherited = reports.inherited.take_fault();
        let Some(fault) = reports.epoch.fault.get().cloned() else { return inherited };
        *serial += 1;
        // While the record is not cleared the epoch goes on, and the fault is returned again.
        let buffer = reports.buffer.as_deref();
        if buffer.is_none_or(|buffer| stream.zero(words(buffer, FAULT, FAULT + 1)).is_ok()) {
            reports.epoch = Epoch::new(reports.epoch.queue.clone(), *serial);
            reports.held = None;
        }
        Err(fault.error)
    }

    /// A sink that panics is an error, since this may be a drop or a thread that nobody joins.
    fn deliver_prints(&self, report: &[u32], speakers: &Speakers) -> Result<()> {
        if report.len() < WORDS {
            return Ok(());
        }
        let sink = self.lock().reports.print_sink.clone();
        let emit = |text: &str| sink.as_ref().map_or_else(|| print!("{text}"), |sink| sink(text));
        let deliver = AssertUnwindSafe(|| speakers.decode_prints(report, emit));
        std::panic::catch_unwind(deliver).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let message = text.unwrap_or("the sink panicked").into();
            Error::Driver { operation: "passing on a kernel's prints", message }
        })
    }
}

impl Inquiry {
    /// The fault in a report buffer, with the command that it goes back to.
    fn fault(&self, report: &[u32], speakers: &Speakers) -> Option<Fault> {
        let (error, culprit) = speakers.decode_panic(report)?;
        let unexamined = self.epoch.examined.load(Ordering::Acquire) + 1;
        let serial = match culprit {
            Culprit::Unknown => unexamined,
            Culprit::Replay => self.first_replay.max(unexamined),
            Culprit::Launch { low_serial } => {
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
