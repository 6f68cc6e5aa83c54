//! Keeps daemon threads from crashing the interpreter's exit.
//!
//! Before 3.14, Python ends such a thread wherever it next asks for the interpreter. If that is in Python
//! code that this module has called, Rust's frames are unwound without it. So once every `atexit` handler
//! has run, calls that are under way get a moment to end, and other threads' new calls sleep for good, as
//! all do from 3.14.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pyo3::prelude::*;

/// A call that takes longer is in the library, and PyO3 stops its thread safely when that returns.
const PATIENCE_MS: u32 = 250;

static EXITING: OnceLock<ThreadId> = OnceLock::new();
static CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_CALLS: Cell<usize> = const { Cell::new(0) };
}

/// Held for the length of a call that runs Python code.
pub struct Call(());

impl Default for Call {
    fn default() -> Self {
        if OWN_CALLS.get() == 0 && EXITING.get().is_some_and(|&id| id != thread::current().id()) {
            Python::attach(|py| py.detach(sleep_for_good));
        }
        OWN_CALLS.set(OWN_CALLS.get() + 1);
        CALLS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        OWN_CALLS.set(OWN_CALLS.get() - 1);
        CALLS.fetch_sub(1, SeqCst);
    }
}

fn sleep_for_good() {
    loop {
        thread::park();
    }
}

/// `atexit` calls it, and drops it after the last handler, which may still need the other threads.
#[pyclass(module = "rotvote")]
struct Hook {
    /// A forked child drops its parent's handlers without calling them.
    was_called: bool,
}

#[pymethods]
impl Hook {
    fn __call__(&mut self) {
        self.was_called = true;
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        if self.was_called && EXITING.set(thread::current().id()).is_ok() {
            let busy = (0..PATIENCE_MS).take_while(|_| CALLS.load(SeqCst) != 0);
            let wait = || busy.for_each(|_| thread::sleep(Duration::from_millis(1)));
            Python::try_attach(|py| py.detach(wait));
        }
    }
}

pub fn register(py: Python) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (Hook { was_called: false },)).map(drop)
}
