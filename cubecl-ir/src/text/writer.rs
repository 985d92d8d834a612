//! Indented text.

use core::fmt::{Display, Write};

/// Collects lines of source and indents them.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    text: String,
    depth: usize,
}

impl Writer {
    /// Writes a line.
    pub fn line(&mut self, line: impl Display) {
        self.text.extend(core::iter::repeat_n("    ", self.depth));
        self.unindented(line);
    }

    /// Writes a line at the margin, whatever the depth.
    pub fn unindented(&mut self, line: impl Display) {
        // Writing to a `String` cannot fail.
        let _ = writeln!(self.text, "{line}");
    }

    /// Writes an empty line, unless the text is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Writes a line such as `if (x) {` and indents what follows.
    pub fn open(&mut self, line: impl Display) {
        self.line(line);
        self.depth += 1;
    }

    /// Ends an indentation with a line such as `}`.
    pub fn close(&mut self, line: impl Display) {
        self.depth = self.depth.saturating_sub(1);
        self.line(line);
    }

    /// Ends an indentation and starts another, with a line such as `} else {`.
    pub fn reopen(&mut self, line: impl Display) {
        self.close(line);
        self.depth += 1;
    }

    /// The text.
    pub fn finish(self) -> String {
        self.text
    }
}
