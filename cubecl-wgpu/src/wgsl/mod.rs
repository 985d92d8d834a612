//! Prints a kernel as WGSL.

mod access;
mod cmma;
mod expr;
mod interface;
mod layout;
mod legal;
mod library;
mod operations;
mod reports;
mod statements;
mod types;
mod visibility;

use cubecl_ir::cmma::ALIGNMENT;
use cubecl_ir::text::{Namer, Outline, Syntax, Writer};
use cubecl_ir::{Atomic, Constant, Inst, Kernel, MemoryId, Message, Op, Space, ValidKernel, holds};
use cubecl_runtime::{Error, Result};
use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};

use expr::Expr;
pub(crate) use interface::{Interface, Word};
use layout::Layout;
use reports::{PanicNote, REPORT_PANIC};
use visibility::Visibility;

use crate::target::Abilities;

pub(crate) struct Shader {
    pub source: String,
    pub interface: Interface,
    /// The shared memory that it takes, as wgpu counts it.
    pub shared_bytes: u64,
    /// The messages after the kernel's own.
    pub added_messages: Vec<Message>,
}

pub(crate) fn generate(original: &ValidKernel, device: &Abilities) -> Result<Shader> {
    let kernel = &legal::legalize(original, device);
    let layouts = layout::layouts(kernel, device);
    let outline = &Outline::new(kernel, &Wgsl { kernel, layouts: &layouts });

    let mut namer = Namer::new(is_reserved);
    let name = namer.name(&kernel.name);
    let name_memory = |id: MemoryId| match layouts[id.index()] {
        Some(_) => namer.name(&kernel[id].name),
        None => String::new(),
    };
    let memory_names = (0..kernel.memories.len() as u32).map(MemoryId).map(name_memory).collect();
    let mut fields = Namer::new(is_reserved);
    let mut printer = Printer {
        kernel,
        device,
        outline,
        layouts,
        visibility: Visibility::new(kernel),
        is_report_watched: holds(&kernel.body, |op| *op == Op::AnyPanic),
        panic_note: PanicNote::new(kernel),
        param_names: kernel.params.iter().map(|param| fields.name(&param.name)).collect(),
        memory_names,
        values: vec![None; kernel.values.len()],
        loaded_bits: vec![None; kernel.values.len()],
        namer,
        out: Writer::default(),
    };
    let interface = printer.interface();
    let bindings = interface.buffers.len() + usize::from(interface.reports);
    if !interface.table.is_empty() && bindings >= device.storage_buffers as usize {
        return Err(Error::LimitExceeded {
            what: format!("the number of buffers in kernel `{}`, with its tables,", kernel.name),
            requested: bindings as u64 + 1,
            limit: device.storage_buffers.into(),
            remedy: "merge some of them",
        });
    }
    let shared_bytes = printer.globals() + printer.declare_ones();
    printer.functions(&name);
    let added_messages = kernel.messages[original.messages.len()..].into();
    Ok(Shader { source: printer.finish(), interface, shared_bytes, added_messages })
}

fn is_reserved(word: &str) -> bool {
    RESERVED_SET.contains(word)
        || BUILTIN_IDENTIFIER_SET.contains(word)
        || matches!(word, "storage" | "workgroup" | "private" | "uniform" | "immediate")
        || matches!(word, "read" | "read_write" | "i16" | "u16" | "i64" | "u64" | "f64")
}

struct Wgsl<'a> {
    kernel: &'a Kernel,
    layouts: &'a [Option<Layout>],
}

impl Syntax for Wgsl<'_> {
    fn repeats(&self, inst: &Inst, operand: usize) -> bool {
        match inst.op {
            Op::Load(id) if inst.results.len() == 1 => self.layouts[id.index()]
                .is_some_and(|layout| layout.element_bytes < layout.cell_bytes()),
            Op::Atomic(Atomic::CompareExchange, _) => true,
            Op::Atomic(Atomic::Add, id) => self.layouts[id.index()].is_some_and(|it| it.packed),
            Op::Panic(_) | Op::Print(_) => self.kernel.type_of(inst.args[operand]).size() == 8,
            _ => false,
        }
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    device: &'a Abilities,
    outline: &'a Outline<'a>,
    layouts: Vec<Option<Layout>>,
    visibility: Visibility,
    /// Whether a loop looks at the report, to see if it should give up.
    is_report_watched: bool,
    panic_note: Option<PanicNote>,
    param_names: Vec<String>,
    memory_names: Vec<String>,
    /// What stands for each value that is not written in place.
    values: Vec<Option<Expr>>,
    /// The bits of each `f16` that was loaded in a line; see [`Printer::original_bits`].
    loaded_bits: Vec<Option<Expr>>,
    namer: Namer,
    out: Writer,
}

impl Printer<'_> {
    /// The whole source, with the directives and library functions that it needs.
    fn finish(self) -> String {
        let mut code = self.out.finish();
        for item in library::needed_by(&code, self.device).collect::<Vec<_>>() {
            code.extend(["\n", item, "\n"]);
        }
        let device = self.device;
        let extensions = [
            (device.f16, "f16", "enable f16;\n"),
            (device.f64, "f64", "enable wgpu_f64;\n"),
            (device.int16, "u16", "enable wgpu_int16;\n"),
        ];
        let mut source = String::new();
        for (available, ty, directive) in extensions {
            // An f16 literal shows no type name, but has a type in the kernel.
            let has_literal = || self.kernel.values.iter().any(|value| value.ty.name() == ty);
            if available && (code.contains(ty) || ty != "u16" && has_literal()) {
                source += directive;
            }
        }
        if holds(&self.kernel.body, |op| matches!(op, Op::Cmma(_))) {
            source += cmma::DIRECTIVES;
        }
        source.extend([if source.is_empty() { "" } else { "\n" }, &code]);
        source
    }

    /// Declares shared memories and tables, and gives the size of the former.
    fn globals(&mut self) -> u64 {
        let mut shared_bytes = 0;
        let has_matrices = holds(&self.kernel.body, |op| matches!(op, Op::Cmma(_)));
        for (index, memory) in self.kernel.memories.iter().enumerate() {
            let (Some(layout), name) = (self.layouts[index], &self.memory_names[index]) else {
                continue;
            };
            let mut cells = layout.cells(memory.static_len().unwrap_or(0));
            if has_matrices && matches!(memory.space, Space::Shared { .. }) {
                // WGSL cannot align a variable, so none may push the next off a matrix's alignment.
                cells = cells.next_multiple_of(ALIGNMENT as u32 / layout.cell_bytes());
            }
            let array = format!("array<{}, {cells}>", layout.cell_type());
            match &memory.space {
                Space::Shared { .. } => {
                    let bytes = u64::from(cells) * u64::from(layout.cell_bytes());
                    shared_bytes += bytes.next_multiple_of(16);
                    self.out.line(format_args!("var<workgroup> {name}: {array};"));
                }
                Space::Constant(table) if !self.is_in_buffer(table) => {
                    let entries = table.iter().map(|&entry| match layout.packed {
                        true => self.device.literal(Constant::from_bits(layout.word, entry.bits())),
                        false => self.device.literal(entry),
                    });
                    let table = Expr::call(array, entries);
                    self.out.line(format_args!("var<private> {name} = {table};"));
                }
                _ => {}
            }
        }
        shared_bytes
    }

    fn functions(&mut self, name: &str) {
        let builtins = interface::builtins(self.kernel);
        let open_entry = |out: &mut Writer, name: &str| {
            out.gap();
            out.line(format_args!("@compute @workgroup_size({})", self.kernel.units()));
            out.open(format_args!("fn {name}("));
            for [name, builtin, ty] in &builtins {
                out.line(format_args!("@builtin({builtin}) {name}: {ty},"));
            }
            out.reopen(") {");
        };
        if self.panic_note.is_some() {
            let params: Vec<_> =
                builtins.iter().map(|[name, _, ty]| format!("{name}: {ty}")).collect();
            self.out.gap();
            self.out.open(format_args!("fn {name}({}) {{", params.join(", ")));
        } else {
            open_entry(&mut self.out, name);
        }
        self.body();
        self.out.close("}");
        if let Some(note) = self.panic_note {
            open_entry(&mut self.out, "main_");
            let call = Expr::call(name, builtins.iter().map(|[name, ..]| Expr::atom(name)));
            self.out.line(format_args!("{call};"));
            self.out.line(REPORT_PANIC);
            self.out.close("}");
            self.out.gap();
            self.declare_panic(note);
        }
        if holds(&self.kernel.body, |op| matches!(op, Op::Print(_))) {
            self.out.gap();
            self.declare_print();
        }
    }

    fn layout(&self, id: MemoryId) -> Layout {
        self.layouts[id.index()].expect("a memory that is accessed has a layout")
    }

    fn is_in_buffer(&self, table: &[Constant]) -> bool {
        table.len() > legal::max_private_entries(self.kernel, self.device)
    }
}
