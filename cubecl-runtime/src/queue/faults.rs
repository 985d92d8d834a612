//! Launches, and the panics and prints that come back from them.
//!
//! A queue's life is cut into epochs, each of which ends when a fault is returned to the user. What
//! an epoch wrote from its faulting launch on is spoiled for good.

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::messages::{Culprit, Speaker};
use super::{Driver, Incoming, Marker, Point, Queue, State};
use crate::backend::report::{FAULT, PRINT_USED, WORDS};
use crate::backend::{Cubes, Dispatch, Graph, Memory, Span, Stream};
use crate::kernels::Loaded;
use crate::{Error, Result, has_ended};

#[derive(Clone)]
struct Fault {
    serial: u64,
    error: Error,
}

#[derive(Default)]
struct Epoch {
    fault: OnceLock<Fault>,
    /// Whether anything up to this serial faulted is known.
    examined: AtomicU64,
    is_reported: AtomicBool,
}

impl Epoch {
    fn has_examined(&self, serial: u64) -> bool {
        self.examined.load(Ordering::Acquire) >= serial || self.fault.get().is_some()
    }

    fn fault_by(&self, serial: u64) -> Option<&Fault> {
        self.fault.get().filter(|fault| fault.serial <= serial)
    }
}

/// A command that wrote a block.
#[derive(Clone)]
pub(crate) struct Write {
    pub at: Point,
    epoch: Arc<Epoch>,
}

impl Write {
    pub(super) fn new(queue: &Arc<Queue>, state: &State) -> Self {
        let at = Point { queue: queue.clone(), serial: state.serial };
        Self { at, epoch: state.reports.epoch.clone() }
    }

    pub(super) fn is_in_epoch_of(&self, state: &State) -> bool {
        Arc::ptr_eq(&self.epoch, &state.reports.epoch)
    }

    /// Whether its epoch has ended, with a fault that the user has heard.
    pub(super) fn is_reported(&self) -> bool {
        self.epoch.is_reported.load(Ordering::Acquire)
    }

    pub(super) fn is_known_sound(&self) -> bool {
        self.epoch.has_examined(self.at.serial) && self.known_fault().is_ok()
    }

    /// The fault that spoiled the write, if it has been found.
    pub fn known_fault(&self) -> Result<()> {
        self.epoch.fault_by(self.at.serial).map_or(Ok(()), |fault| Err(fault.error.clone()))
    }

    /// The fault that spoiled the write, waiting for its queue if that is not yet known.
    pub fn fault(&self) -> Result<()> {
        if !self.epoch.has_examined(self.at.serial) {
            self.at.queue.conclude(self.at.queue.inquire()?)?;
        }
        self.known_fault()
    }
}

/// Results of another queue that this one has computed from.
#[derive(Clone)]
struct Import {
    /// The first and the last command here that read them.
    readers: (u64, u64),
    /// Weak, because two queues may import from each other.
    queue: Weak<Queue>,
    epoch: Arc<Epoch>,
    /// The last command there whose results were read.
    writer: u64,
}

type PrintSink = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(super) struct Reports {
    /// Allocated at the first launch.
    buffer: Option<Box<dyn Memory>>,
    epoch: Arc<Epoch>,
    /// The last launch that could have panicked.
    last_checked: u64,
    /// The first and last replay since a time when all had been examined.
    replays: (u64, u64),
    may_have_printed: bool,
    /// The first fault that the back end itself returned.
    held: Option<Fault>,
    imports: Vec<Import>,
    print_sink: Option<PrintSink>,
}

impl Reports {
    pub fn is_settled(&self) -> bool {
        self.epoch.has_examined(self.last_checked)
            && self.epoch.fault.get().is_none()
            && self.held.is_none()
            && self.imports.is_empty()
            && !self.may_have_printed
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

    /// Notes that the latest command reads what another queue wrote.
    pub(super) fn inherit(&mut self, write: &Write) {
        let imports = &mut self.reports.imports;
        match imports.iter_mut().find(|import| Arc::ptr_eq(&import.epoch, &write.epoch)) {
            Some(import) => {
                import.readers.1 = self.serial;
                import.writer = import.writer.max(write.at.serial);
            }
            None => {
                imports.retain(|old| {
                    !old.epoch.has_examined(old.writer) || old.epoch.fault_by(old.writer).is_some()
                });
                imports.push(Import {
                    readers: (self.serial, self.serial),
                    queue: Arc::downgrade(&write.at.queue),
                    epoch: write.epoch.clone(),
                    writer: write.at.serial,
                });
            }
        }
    }
}

/// A question to the device about the work up to some point. Several may be open at once.
pub(crate) struct Inquiry {
    pub marker: Marker,
    epoch: Arc<Epoch>,
    report: Option<Incoming>,
    first_replay: u64,
    held: Option<Fault>,
    imports: Vec<Import>,
}

impl Queue {
    pub fn set_print_sink(&self, sink: PrintSink) {
        self.lock().reports.print_sink = Some(sink);
    }

    /// Frees the report buffer of a queue that will launch nothing more, if it has nothing to tell.
    /// Otherwise each buffer that outlives its client would hold on to one.
    pub fn retire(&self) {
        let mut state = self.lock();
        let buffer = if state.reports.is_settled() { state.reports.buffer.take() } else { None };
        let serial = state.serial;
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
            report: report.map(|report| report.until(&marker)),
            marker,
            epoch: reports.epoch.clone(),
            first_replay: reports.replays.0,
            held: reports.held.clone(),
            imports: reports.imports.clone(),
        })
    }

    /// Waits for the answer, passes on the prints, and notes the first fault in its epoch.
    pub fn conclude(&self, inquiry: Inquiry) -> Result<()> {
        self.conclude_from(inquiry, &mut Vec::new())
    }

    /// `asking` holds the queues whose own conclusion waits for this one.
    fn conclude_from(&self, mut inquiry: Inquiry, asking: &mut Vec<*const Self>) -> Result<()> {
        self.wait(&inquiry.marker)?;
        let mut faults = Vec::from_iter(inquiry.held.take());
        if let Some(incoming) = inquiry.report.take() {
            let mut report = Vec::new();
            incoming.finish(&mut |bytes| report = to_words(bytes))?;
            self.deliver_prints(&report);
            faults.extend(self.recorded_fault(&report, &inquiry));
        }
        let mut is_complete = true;
        for import in &inquiry.imports {
            if !import.epoch.has_examined(import.writer)
                && let Some(source) = import.queue.upgrade()
            {
                if asking.contains(&Arc::as_ptr(&source)) {
                    is_complete = false;
                } else {
                    asking.push(self);
                    source.conclude_from(source.inquire()?, asking)?;
                    asking.pop();
                }
            }
            let error = import.epoch.fault_by(import.writer).map(|fault| fault.error.clone());
            faults.extend(error.map(|error| Fault { serial: import.readers.0, error }));
        }

        let serial = inquiry.marker.serial;
        if let Some(first) = faults.into_iter().min_by_key(|fault| fault.serial) {
            inquiry.epoch.fault.get_or_init(|| first);
        } else if is_complete {
            inquiry.epoch.examined.fetch_max(serial, Ordering::AcqRel);
            if !inquiry.imports.is_empty() {
                self.lock().reports.imports.retain_mut(|import| {
                    import.readers.0 = import.readers.0.max(serial + 1);
                    import.readers.1 > serial
                });
            }
        }
        Ok(())
    }

    /// Returns the fault that was found, if any, and starts the next epoch.
    pub fn take_fault(&self) -> Result<()> {
        let State { stream, serial, reports, .. } = &mut *self.lock();
        let Some(fault) = reports.epoch.fault.get().cloned() else { return Ok(()) };
        *serial += 1;
        // While the record is not cleared the epoch goes on, and the fault is returned again.
        let buffer = reports.buffer.as_deref();
        if buffer.is_none_or(|buffer| stream.zero(words(buffer, FAULT, FAULT + 1)).is_ok()) {
            reports.epoch.is_reported.store(true, Ordering::Release);
            reports.epoch = Arc::new(Epoch { examined: (*serial).into(), ..Epoch::default() });
            reports.held = None;
            reports.imports.clear();
        }
        Err(fault.error)
    }

    /// The fault in a report buffer, with the command that it goes back to.
    fn recorded_fault(&self, report: &[u32], inquiry: &Inquiry) -> Option<Fault> {
        let (error, culprit) = self.driver.decode_panic(report)?;
        let unexamined = inquiry.epoch.examined.load(Ordering::Acquire) + 1;
        let serial = match culprit {
            Culprit::Unknown => unexamined,
            Culprit::Replay => inquiry.first_replay.max(unexamined),
            Culprit::Launch { low_serial } => {
                let now = inquiry.marker.serial;
                now.saturating_sub((now as u32).wrapping_sub(low_serial).into())
            }
        };
        Some(Fault { serial, error })
    }

    fn deliver_prints(&self, report: &[u32]) {
        if report.len() < WORDS {
            return;
        }
        let sink = self.lock().reports.print_sink.clone();
        let emit = |text: &str| sink.as_ref().map_or_else(|| print!("{text}"), |sink| sink(text));
        self.driver.decode_prints(report, emit);
    }
}

fn to_words(bytes: &[u8]) -> Vec<u32> {
    let mut words = vec![0; bytes.len() / 4];
    bytemuck::cast_slice_mut(&mut words).copy_from_slice(bytes);
    words
}
