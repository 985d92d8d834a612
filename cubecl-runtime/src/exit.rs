//! Keeps other threads out of drivers and compilers while the process exits.
//!
//! `exit` runs those libraries' destructors while other threads go on, and one that is inside such
//! a library then crashes. So the exiting thread first waits for them to come out.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use core::time::Duration;
use std::time::Instant;

/// How long an exit waits for a compiler.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a thread is held up. It is not for ever, since an exit handler may be joining it.
const PAUSE: Duration = Duration::from_secs(10);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many threads are in [`before_exit`], and in which process: a fork's child has none.
static ACTIVE_CALLS: AtomicUsize = AtomicUsize::new(0);
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Whether an exit does not pause this thread: because it is within [`before_exit`], has paused
    /// once already, or is the one that exits.
    static MAY_PASS: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    pub(crate) safe fn atexit(callback: extern "C" fn()) -> core::ffi::c_int;
}

/// Runs a long call into a driver or a compiler, which an exit of the process waits for.
pub fn before_exit<R>(call: impl FnOnce() -> R) -> R {
    let _guard = CallGuard::enter();
    call()
}

/// Holds up the thread if another is ending the process.
#[inline]
pub(crate) fn pause_if_exiting() {
    if IS_EXITING.load(Relaxed) && !MAY_PASS.replace(true) {
        std::thread::sleep(PAUSE);
    }
}

struct CallGuard;

impl CallGuard {
    fn enter() -> Option<Self> {
        if MAY_PASS.get() {
            return None;
        }
        PROCESS.store(std::process::id(), SeqCst);
        ACTIVE_CALLS.fetch_add(1, SeqCst);
        if IS_EXITING.load(SeqCst) {
            ACTIVE_CALLS.fetch_sub(1, SeqCst);
            pause_if_exiting();
            return None;
        }
        MAY_PASS.set(true);
        Some(Self)
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        // Handlers run newest first, and libraries add theirs as they are first used.
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let calls = CALLS.fetch_add(1, Relaxed);
        if calls < 64 || calls.is_power_of_two() {
            atexit(wait_for_threads);
        }
        MAY_PASS.set(false);
        ACTIVE_CALLS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn wait_for_threads() {
    if IS_EXITING.swap(true, SeqCst) {
        return;
    }
    let (own, start) = (usize::from(MAY_PASS.replace(true)), Instant::now());
    let is_same_process = PROCESS.load(SeqCst) == std::process::id();
    while is_same_process && ACTIVE_CALLS.load(SeqCst) > own && start.elapsed() < EXIT_TIMEOUT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A compiler that is running for the first time may have added handlers after ours. glibc runs
/// the exiting thread's own destructors before any handler, so the main thread gets one.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod main_thread {
    struct Watch;

    impl Drop for Watch {
        fn drop(&mut self) {
            super::wait_for_threads();
        }
    }

    thread_local!(static WATCH: Watch = const { Watch });

    extern "C" fn start() {
        // Any thread may load a shared library. The main thread has the id of the process.
        let thread = std::fs::read_link("/proc/thread-self");
        if thread.is_ok_and(|path| path.ends_with(std::process::id().to_string())) {
            WATCH.with(|_| ());
        }
    }

    // SAFETY: the loader calls what this section points to, and `start` needs nothing from `main`.
    #[unsafe(link_section = ".init_array")]
    #[used]
    static START: extern "C" fn() = start;
}
