//! Puts the panics and prints in a report buffer into words.

use std::sync::Arc;

use cubecl_ir::{Kernel, Message, Op, walk};
use hashbrown::HashMap;

use super::Driver;
use crate::backend::report::*;
use crate::{Error, KernelPanic, lock};

/// Set in the kernel id of a captured launch, whose serial says nothing about its replays.
const CAPTURED: u32 = 1 << 31;

/// What is needed to put a kernel's reports into words.
pub(crate) struct Speaker {
    id: u32,
    pub name: String,
    messages: Vec<Message>,
    pub(super) checks: bool,
    pub prints: bool,
}

/// The loaded kernels, by the id that they report under. A clone is cheap, and does not change.
#[derive(Clone, Default)]
pub(super) struct Speakers {
    by_id: Arc<HashMap<u32, Arc<Speaker>>>,
    next_id: u32,
}

impl Speaker {
    pub fn register(driver: &Driver, kernel: &Kernel) -> Arc<Self> {
        let (mut checks, mut prints) = (false, false);
        walk(&kernel.body, &mut |inst| {
            checks |= matches!(inst.op, Op::Check(_));
            prints |= matches!(inst.op, Op::Print(_));
        });
        let (name, messages) = (kernel.name.clone(), kernel.messages.clone());
        let mut speakers = lock(&driver.speakers);
        let id = speakers.next_id;
        speakers.next_id = (id + 1) & !CAPTURED;
        let speaker = Arc::new(Self { id, name, messages, checks, prints });
        Arc::make_mut(&mut speakers.by_id).insert(id, speaker.clone());
        speaker
    }

    /// For a kernel that has nothing more to report.
    pub fn unregister(&self, driver: &Driver) {
        Arc::make_mut(&mut lock(&driver.speakers).by_id).remove(&self.id);
    }

    /// The tag of the launch with this serial.
    #[inline]
    pub(super) fn tag(&self, serial: u64) -> [u32; 2] {
        [self.id, serial as u32]
    }

    /// The tag of a launch that is being captured into a graph.
    pub fn captured_tag(&self) -> [u32; 2] {
        [self.id | CAPTURED, 0]
    }
}

/// What a panic's record says about the command that made it.
pub(super) enum Culprit {
    Unknown,
    Replay,
    Launch { low_serial: u32 },
}

impl Speakers {
    /// The kernel and message with these ids. An unchecked kernel can have written anything here.
    fn message(&self, kernel: u32, message: u32) -> Option<(&Speaker, usize)> {
        let speaker = &**self.by_id.get(&(kernel & !CAPTURED))?;
        ((message as usize) < speaker.messages.len()).then_some((speaker, message as usize))
    }

    pub fn decode_panic(&self, report: &[u32]) -> Option<(Error, Culprit)> {
        if report[FAULT] == 0 {
            return None;
        }
        let (kernel, low_serial) = (report[FAULT_TAG], report[FAULT_TAG + 1]);
        let Some((speaker, index)) = self.message(kernel, report[FAULT_MESSAGE]) else {
            let message = "it holds no valid record; did a kernel write out of bounds?".into();
            let error = Error::Driver { operation: "reading the report buffer", message };
            return Some((error, Culprit::Unknown));
        };
        let message = &speaker.messages[index];
        let panic = KernelPanic {
            kernel: speaker.name.clone(),
            message: render(message, &report[FAULT_ARGS..PRINT_USED]),
            file: message.location.file,
            line: message.location.line,
            cube: [0, 1, 2].map(|axis| report[FAULT_CUBE + axis]),
            unit: report[FAULT_UNIT],
        };
        let culprit =
            if kernel & CAPTURED != 0 { Culprit::Replay } else { Culprit::Launch { low_serial } };
        Some((Error::KernelPanic(Box::new(panic)), culprit))
    }

    /// Passes on each print in a whole report buffer.
    pub fn decode_prints(&self, report: &[u32], emit: impl Fn(&str)) {
        let mut area = &report[PRINTS..];
        while let [message @ 1..=u32::MAX, kernel, rest @ ..] = area
            && let Some((speaker, index)) = self.message(*kernel, message - 1)
            && let Some((args, rest)) =
                rest.split_at_checked(2 * speaker.messages[index].args.len())
        {
            emit(&render(&speaker.messages[index], args));
            area = rest;
        }
        if let dropped @ 1.. = report[PRINT_DROPPED] {
            emit(&format!(
                "cubecl: {dropped} more prints were dropped; print less between syncs\n"
            ));
        }
    }
}

fn render(message: &Message, args: &[u32]) -> String {
    let bits = args.chunks_exact(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32);
    message.render(&bits.collect::<Vec<_>>())
}
