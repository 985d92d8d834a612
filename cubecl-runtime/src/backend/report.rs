//! The layout of the report buffer, through which panics and prints reach the host.
//!
//! Each stream has one: [`WORDS`] words of 32 bits, which the runtime allocates, zeroes, reads,
//! decodes and resets. A kernel only writes it. All constants here are word indices or counts.
//!
//! An argument of a message takes two words, the low one first, and holds the value's bits as
//! [`Constant::bits`](cubecl_ir::Constant::bits) gives them. Bits beyond the argument's type are
//! ignored, so the high word of a narrow argument need not be written.
//!
//! # A panic
//!
//! The unit claims the record by an atomic compare-and-swap (or swap, or add) of [`FAULT`] from 0
//! to anything else. If the old value was 0 it writes [`FAULT_TAG`] to [`FAULT_ARGS`] with plain
//! stores; if not, it writes nothing.
//!
//! `FAULT` stays set until the host hears of it, and the runtime distrusts everything that the
//! stream writes in the meantime. So loops and waits may end when they see it set, even if an
//! earlier launch set it.
//!
//! # A print
//!
//! ```text
//! size = PRINT_HEADER + 2 * number of arguments
//! if atomic_load(PRINT_USED) >= PRINT_CAPACITY    // keeps PRINT_USED from wrapping
//!     or (at = atomic_add(PRINT_USED, size)) + size > PRINT_CAPACITY:
//!     atomic_add(PRINT_DROPPED, 1)
//! else, from word PRINTS + at:
//!     message id + 1, tag[0], the arguments
//! ```

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cubecl_ir::{Message, MessageId};

/// Zero until a unit panics.
pub const FAULT: usize = 0;
/// Two words: the launch's [`tag`](super::Dispatch::tag).
pub const FAULT_TAG: usize = 1;
/// The [`MessageId`] of the failed check, in the kernel that the back end was given.
pub const FAULT_MESSAGE: usize = 3;
/// Three words: the cube's x, y and z.
pub const FAULT_CUBE: usize = 4;
/// The unit's index in its cube.
pub const FAULT_UNIT: usize = 7;
/// The message's arguments, two words each.
pub const FAULT_ARGS: usize = 8;
/// How many words of the print area were asked for. It may exceed [`PRINT_CAPACITY`].
pub const PRINT_USED: usize = FAULT_ARGS + 2 * Message::MAX_ARGS;
/// How many prints found no room.
pub const PRINT_DROPPED: usize = PRINT_USED + 1;
/// The start of the print area.
pub const PRINTS: usize = PRINT_USED + 2;
/// The words of a print before its arguments.
pub const PRINT_HEADER: usize = 2;
/// The size of the whole buffer.
pub const WORDS: usize = 1 << 18;
/// The size of the print area.
pub const PRINT_CAPACITY: usize = WORDS - PRINTS;

/// Records a panic in a report buffer that lies in host memory.
pub fn write_fault(
    report: &[AtomicU32],
    tag: [u32; 2],
    message: MessageId,
    cube: [u32; 3],
    unit: u32,
    args: &[u64],
) {
    if report[FAULT].swap(1, Relaxed) == 0 {
        let head = [tag[0], tag[1], message.0, cube[0], cube[1], cube[2], unit];
        store(&report[FAULT_TAG..PRINT_USED], &head, args);
    }
}

/// Records a print in a report buffer that lies in host memory.
pub fn write_print(report: &[AtomicU32], tag: [u32; 2], message: MessageId, args: &[u64]) {
    let size = PRINT_HEADER + 2 * args.len();
    if (report[PRINT_USED].load(Relaxed) as usize) < PRINT_CAPACITY {
        let at = report[PRINT_USED].fetch_add(size as u32, Relaxed) as usize;
        if at + size <= PRINT_CAPACITY {
            return store(&report[PRINTS + at..], &[message.0 + 1, tag[0]], args);
        }
    }
    report[PRINT_DROPPED].fetch_add(1, Relaxed);
}

fn store(words: &[AtomicU32], head: &[u32], args: &[u64]) {
    let args = args.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]);
    for (word, value) in words.iter().zip(head.iter().copied().chain(args)) {
        word.store(value, Relaxed);
    }
}
