//! Writes panics and prints to the report buffer.
//!
//! A failed check only notes its message and arguments in `panic_`. The entry point reports them
//! once the kernel has returned, which keeps each check small.

use cubecl_ir::{Inst, Kernel, MessageId, Op, walk};
use cubecl_runtime::backend::report::{
    FAULT, FAULT_ARGS, FAULT_CUBE, FAULT_MESSAGE, FAULT_TAG, FAULT_UNIT, PRINT_CAPACITY,
    PRINT_DROPPED, PRINT_HEADER, PRINT_USED, PRINTS,
};

use super::Printer;
use super::expr::Expr;

pub(super) const REPORT_PANIC: &str = "report_panic_(unit_, cube_);";

/// The shape of `panic_`, which is the message's id plus one, then the arguments.
#[derive(Clone, Copy)]
pub(super) struct PanicNote {
    args: usize,
    words_per_arg: usize,
}

impl PanicNote {
    /// `None` if the kernel has no checks.
    pub fn new(kernel: &Kernel) -> Option<Self> {
        let mut note = None;
        walk(&kernel.body, &mut |inst| {
            if let Op::Panic(id) = inst.op {
                let (note, args) =
                    (note.get_or_insert(Self { args: 0, words_per_arg: 1 }), &kernel[id].args);
                note.args = note.args.max(args.len());
                if args.iter().any(|ty| ty.size() == 8) {
                    note.words_per_arg = 2;
                }
            }
        });
        note
    }

    fn words(self) -> usize {
        1 + self.args * self.words_per_arg
    }
}

impl Printer<'_> {
    pub(super) fn note_panic(&mut self, inst: &Inst, id: MessageId) {
        let Some(note) = self.panic_note else { return };
        let mut words = vec![Expr::u32(id.0 + 1)];
        for (index, &arg) in inst.args.iter().enumerate() {
            words.resize(1 + index * note.words_per_arg, Expr::u32(0));
            words.extend(self.words(arg));
        }
        words.resize(note.words(), Expr::u32(0));
        let location = self.kernel[id].location;
        let file = location.file.rsplit(['/', '\\']).next().unwrap_or_default().escape_default();
        let words = Expr::call("array", words);
        self.out.line(format_args!("panic_ = {words}; // {file}:{}", location.line));
        // A waiting unit may keep this one from reaching the end of the entry point.
        if self.is_report_watched {
            self.out.line(REPORT_PANIC);
        }
    }

    pub(super) fn declare_panic(&mut self, note: PanicNote) {
        self.out.line(format_args!("var<private> panic_: array<u32, {}>;", note.words()));
        self.out.gap();
        self.out.open("fn report_panic_(unit: u32, cube: vec3<u32>) {");
        self.out.open(format_args!(
            "if panic_[0] != 0u && atomicExchange(&report_[{FAULT}], 1u) == 0u {{"
        ));
        let head = [
            (FAULT_TAG, "params_.kernel_"),
            (FAULT_TAG + 1, "params_.launch_"),
            (FAULT_MESSAGE, "panic_[0] - 1u"),
            (FAULT_CUBE, "cube.x"),
            (FAULT_CUBE + 1, "cube.y"),
            (FAULT_CUBE + 2, "cube.z"),
            (FAULT_UNIT, "unit"),
        ];
        for (at, word) in head {
            self.out.line(format_args!("atomicStore(&report_[{at}], {word});"));
        }
        for word in 0..note.words() - 1 {
            let at = FAULT_ARGS + word * 2 / note.words_per_arg;
            self.out.line(format_args!("atomicStore(&report_[{at}], panic_[{}]);", word + 1));
        }
        self.out.close("}");
        self.out.close("}");
    }

    pub(super) fn print(&mut self, inst: &Inst, id: MessageId) {
        let size = (PRINT_HEADER + 2 * inst.args.len()) as u32;
        let start = Expr::call("start_print_", [Expr::u32(id.0), Expr::u32(size)]);
        let start = self.declare("record", start);
        self.out.open(format_args!("if {start} != 0u {{"));
        for (at, &arg) in (0..).step_by(2).zip(&inst.args) {
            for (at, word) in (at..).zip(self.words(arg)) {
                let at = start.clone().by("+", at);
                self.out.line(format_args!("atomicStore(&report_[{at}], {word});"));
            }
        }
        self.out.close("}");
    }

    pub(super) fn declare_print(&mut self) {
        self.out.unindented(format_args!(
            "\
// Gives the place for the arguments, or zero if there is no room.
fn start_print_(message: u32, size: u32) -> u32 {{
    if atomicLoad(&report_[{PRINT_USED}]) < {PRINT_CAPACITY}u {{
        let at = atomicAdd(&report_[{PRINT_USED}], size);
        if at + size <= {PRINT_CAPACITY}u {{
            atomicStore(&report_[{PRINTS}u + at], message + 1u);
            atomicStore(&report_[{PRINTS}u + at + 1u], params_.kernel_);
            return {PRINTS}u + at + {PRINT_HEADER}u;
        }}
    }}
    atomicAdd(&report_[{PRINT_DROPPED}], 1u);
    return 0u;
}}"
        ));
    }
}
