//! Decodes the panics and prints in a report buffer.
//!
//! A kernel writes only numbers there: its own id, a message's id and the arguments. The names and
//! format strings stay on the host, in a registry of the loaded kernels.

use std::sync::Arc;

use cubecl_ir::{Kernel, Message, Op, walk};
use hashbrown::HashMap;

use super::Driver;
use crate::backend::report::*;
use crate::{Error, KernelPanic, lock};

/// Set in the kernel id of a launch inside a graph. A graph's arguments are fixed when it is
/// captured, so its tag cannot hold the serial of each replay.
const CAPTURED: u32 = 1 << 31;

/// What the host keeps of a kernel in order to decode its panics and prints.
pub(crate) struct KernelInfo {
    id: u32,
    pub name: String,
    messages: Vec<Message>,
    pub(super) may_panic: bool,
    pub prints: bool,
}

/// The loaded kernels, by the id that they report under. It is copied on write, so a clone is a
/// cheap snapshot.
#[derive(Clone, Default)]
pub(super) struct KernelRegistry {
    by_id: Arc<HashMap<u32, Arc<KernelInfo>>>,
    next_id: u32,
}

impl KernelInfo {
    pub fn register(driver: &Driver, kernel: &Kernel, added: &[Message]) -> Arc<Self> {
        let (mut may_panic, mut prints) = (!added.is_empty(), false);
        walk(&kernel.body, &mut |inst| {
            may_panic |= matches!(inst.op, Op::Check(_) | Op::Panic(_));
            prints |= matches!(inst.op, Op::Print(_));
        });
        let (name, messages) = (kernel.name.clone(), [&kernel.messages, added].concat());
        let mut registry = lock(&driver.registry);
        let id = registry.next_id;
        registry.next_id = (id + 1) & !CAPTURED;
        let info = Arc::new(Self { id, name, messages, may_panic, prints });
        Arc::make_mut(&mut registry.by_id).insert(id, info.clone());
        info
    }

    /// Forgets a kernel. All its launches must have ended, and their reports must have been read.
    pub fn unregister(&self, driver: &Driver) {
        Arc::make_mut(&mut lock(&driver.registry).by_id).remove(&self.id);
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

/// Which command a panic came from, as far as its record tells.
pub(super) enum Origin {
    /// The record is corrupt.
    Unknown,
    /// Some replay of a graph.
    Replay,
    /// The launch whose serial has these low 32 bits.
    Launch { low_serial: u32 },
}

impl KernelRegistry {
    /// The kernel and message with these ids. An unchecked kernel can have written anything here.
    fn message(&self, kernel: u32, message: u32) -> Option<(&KernelInfo, usize)> {
        let info = &**self.by_id.get(&(kernel & !CAPTURED))?;
        ((message as usize) < info.messages.len()).then_some((info, message as usize))
    }

    pub fn decode_panic(&self, report: &[u32]) -> Option<(Error, Origin)> {
        if report[FAULT] == 0 {
            return None;
        }
        let (kernel, low_serial) = (report[FAULT_TAG], report[FAULT_TAG + 1]);
        let Some((info, index)) = self.message(kernel, report[FAULT_MESSAGE]) else {
            let message = "it holds no valid record; did a kernel write out of bounds?".into();
            let error = Error::Driver { operation: "reading the report buffer", message };
            return Some((error, Origin::Unknown));
        };
        let message = &info.messages[index];
        let panic = KernelPanic {
            kernel: info.name.clone(),
            message: render(message, &report[FAULT_ARGS..PRINT_USED]),
            file: message.location.file,
            line: message.location.line,
            cube: [0, 1, 2].map(|axis| report[FAULT_CUBE + axis]),
            unit: report[FAULT_UNIT],
        };
        let origin =
            if kernel & CAPTURED != 0 { Origin::Replay } else { Origin::Launch { low_serial } };
        Some((Error::KernelPanic(Box::new(panic)), origin))
    }

    /// Passes on each print in a whole report buffer.
    pub fn decode_prints(&self, report: &[u32], emit: impl Fn(&str)) {
        let mut area = &report[PRINTS..];
        while let [message @ 1..=u32::MAX, kernel, rest @ ..] = area
            && let Some((info, index)) = self.message(*kernel, message - 1)
            && let Some((args, rest)) = rest.split_at_checked(2 * info.messages[index].args.len())
        {
            emit(&render(&info.messages[index], args));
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
