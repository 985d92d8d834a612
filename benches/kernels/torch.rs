//! PyTorch in a process of its own, to take turns with.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crate::harness::Result;

/// A Python interpreter with PyTorch. `compare.py` sets it.
const PYTHON: &str = "CUBECL_BENCH_PYTHON";

pub struct Torch {
    child: Child,
    pipes: RefCell<(ChildStdin, BufReader<ChildStdout>)>,
}

impl Torch {
    /// `None` unless an interpreter is named, and starts.
    pub fn start() -> Option<Self> {
        let python = std::env::var_os(PYTHON)?;
        Self::spawn(&python).inspect_err(|error| eprintln!("no PyTorch: {error}")).ok()
    }

    fn spawn(python: &OsStr) -> Result<Self> {
        let mut command = Command::new(python);
        command.args(["-c", include_str!("torch_turns.py")]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or("it has no pipes")?;
        Ok(Self { child, pipes: RefCell::new((input, BufReader::new(output))) })
    }

    /// Sends one of the requests that `torch_turns.py` lists, and gives the number that it answers.
    pub fn ask(&self, request: &str) -> Result<f64> {
        let ((input, output), mut answer) = (&mut *self.pipes.borrow_mut(), String::new());
        writeln!(input, "{request}")?;
        output.read_line(&mut answer)?;
        Ok(answer.trim().parse().map_err(|_| format!("PyTorch failed at `{request}`"))?)
    }
}

impl Drop for Torch {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
