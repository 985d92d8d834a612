//! Translates a kernel into CUDA C++ that needs no header.
//!
//! The text is the same for every architecture. [`Generator::statement`] hands each operation to
//! the module for its family, and what those call is defined in [`library`].
//!
//! The kernel's parameters are its buffers, its scalars, its tensor maps, and last a `Report` if it
//! panics or prints.

mod asynchronous;
mod cmma;
mod comparisons;
mod control;
mod expr;
mod library;
mod matrix;
mod memory;
mod plane;
mod ptx;
mod scalar;
mod types;

use core::fmt::Display;
use std::collections::HashMap;

use cubecl_ir::legalize::{Abilities, Barriers, ControlFlow, Legal, legalize};
use cubecl_ir::text::{Exits, Namer, Outline, Syntax, Writer};
use cubecl_ir::{
    Aliasing, DType, Inst, Kernel, Label, Location, Matrix, MemoryId, Op, Operand, Schedule,
    SharedLayout, ValidKernel, Value, holds, walk,
};

use expr::Expr;
pub(crate) use memory::dynamic_shared_bytes;

/// How the source says which Rust line each statement came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Locations {
    /// For people.
    Comments,
    /// `#line`, for the compiler and through it for profilers and debuggers.
    Directives,
}

/// The name of a kernel's function. The suffix keeps it clear of CUDA's built-in functions.
pub(crate) fn entry_point(kernel: &Kernel) -> String {
    Namer::new(|_| false).name(&kernel.name) + "_kernel"
}

const ABILITIES: Abilities = Abilities {
    types: types::TYPES,
    wide_exchanges: true,
    converts_pairs: true,
    aliasing: Aliasing::Bytes,
    max_table_entries: None,
    constant_operations: true,
    barriers: Barriers::SkipStopped,
    control_flow: ControlFlow::Labelled,
};

/// The kernel that is printed in place of this one.
pub(crate) fn legal(kernel: &ValidKernel) -> Legal {
    legalize(kernel, &ABILITIES)
}

/// A kernel's whole source.
pub(crate) fn generate(kernel: &ValidKernel, locations: Locations) -> String {
    let function = Generator::new(&legal(kernel), locations).function();
    let mut out = Writer::default();
    out.line(format_args!("constexpr unsigned CUBE_DIM = {};", kernel.units()));
    for definition in library::definitions_for(&function) {
        let stands_apart = !definition.starts_with(['#', 'u']) || definition.contains('\n');
        if stands_apart {
            out.gap();
        }
        out.line(definition);
    }
    out.gap();
    out.finish() + &function
}

struct CudaSyntax<'a>(&'a Kernel);

impl Syntax for CudaSyntax<'_> {
    fn repeats(&self, inst: &Inst, operand: usize) -> bool {
        let (id, count) = match inst.op {
            Op::Load(id) => (id, inst.results.len()),
            Op::Store(id) => (id, inst.args.len() - 1),
            _ => return false,
        };
        operand == 0 && count > 1 && !memory::is_vector(&self.0[id], count)
    }
}

struct Generator<'a> {
    kernel: &'a Kernel,
    outline: Outline<'a>,
    exits: Exits,
    shared: &'a SharedLayout,
    /// Whether the kernel has a barrier or fence of its own.
    synchronizes: bool,
    /// See [`control::noted_arguments`].
    noted_arguments: Option<usize>,
    /// Whether warpgroups trade registers, which needs their number at the start to be fixed.
    trades_registers: bool,
    /// The locals that warpgroup multiplications write.
    sums: Vec<MemoryId>,
    /// The name and the rest of each function that is defined for this kernel.
    functions: Vec<(String, String)>,
    tensor_maps: Vec<String>,
    namer: Namer,
    params: Vec<String>,
    memories: Vec<String>,
    stored_types: Vec<DType>,
    /// What stands for each value that is not inline, once it is defined.
    values: Vec<Option<Expr>>,
    /// For a comparison's result, the side that is already hidden and what stands for it.
    hidden_early: HashMap<Value, (usize, Expr)>,
    innermost_loop: Option<Label>,
    locations: Locations,
    last_location: Location,
    out: Writer,
}

impl<'a> Generator<'a> {
    fn new(Legal { kernel, shared }: &'a Legal, locations: Locations) -> Self {
        let (mut trades_registers, mut sums) = (false, Vec::new());
        walk(&kernel.body, &mut |inst| match inst.op {
            Op::Schedule(Schedule::ReleaseRegisters(_) | Schedule::ClaimRegisters(_)) => {
                trades_registers = true
            }
            Op::Matrix(Matrix::WarpgroupMultiply { sums: id, .. }) => sums.push(id),
            _ => {}
        });
        let mut namer = Namer::new(library::is_reserved);
        Self {
            kernel,
            outline: Outline::new(kernel, &CudaSyntax(kernel)),
            exits: Exits::new(kernel),
            shared,
            synchronizes: holds(&kernel.body, Op::orders_memory),
            noted_arguments: control::noted_arguments(kernel),
            params: kernel.params.iter().map(|param| namer.name(&param.name)).collect(),
            memories: kernel.memories.iter().map(|memory| namer.name(&memory.name)).collect(),
            tensor_maps: (kernel.tensor_maps.iter())
                .map(|map| namer.name(&format!("{}_map", kernel[map.buffer].name)))
                .collect(),
            trades_registers,
            sums,
            functions: Vec::new(),
            stored_types: kernel.memories.iter().map(memory::stored_type).collect(),
            namer,
            values: vec![None; kernel.values.len()],
            hidden_early: HashMap::new(),
            innermost_loop: None,
            locations,
            last_location: Location::default(),
            out: Writer::default(),
        }
    }

    fn function(mut self) -> String {
        let kernel = self.kernel;
        let buffers = kernel.buffers().zip(&self.memories);
        let scalars = kernel.params.iter().zip(&self.params);
        let parameters: Vec<_> = buffers
            .map(|(memory, name)| self.buffer_parameter(memory, name))
            .chain(scalars.map(|(param, name)| format!("const {} {name}", param.ty)))
            .chain(
                self.tensor_maps
                    .iter()
                    .map(|name| format!("const __grid_constant__ TensorMap {name}")),
            )
            .chain(holds(&kernel.body, Op::reports).then(|| "const Report report".into()))
            .collect();
        let name = entry_point(kernel);
        let resident = if self.trades_registers {
            Some(1)
        } else {
            kernel.settings.resident_cubes.map(u32::from)
        };
        let bounds = resident.map_or("CUBE_DIM".into(), |cubes| format!("CUBE_DIM, {cubes}"));
        let cluster = match kernel.settings.cluster_size {
            1 => String::new(),
            size => format!(" __cluster_dims__({size}, 1, 1)"),
        };
        let head = format!("extern \"C\" __global__ void __launch_bounds__({bounds}){cluster}");
        self.out.open(format_args!("{head} {name}("));
        for (count, parameter) in (1..).zip(&parameters) {
            let comma = if count < parameters.len() { "," } else { "" };
            self.out.line(format_args!("{parameter}{comma}"));
        }
        self.out.reopen(") {");
        self.declare_memories();
        self.body();
        self.out.close("}");
        let functions =
            self.functions.iter().map(|(name, rest)| format!("DEVICE void {name}{rest}\n\n"));
        functions.collect::<String>() + &self.out.finish()
    }

    fn region(&mut self, region: &'a [Inst]) {
        for inst in region {
            if self.outline.is_statement(inst) {
                self.statement(inst);
            }
        }
    }

    fn statement(&mut self, inst: &'a Inst) {
        match inst.op {
            Op::Param(_)
            | Op::Position(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::MulAdd
            | Op::AddCarry
            | Op::Select
            | Op::Cast(_)
            | Op::RoundToOdd
            | Op::Packed(_)
            | Op::Bitcast(_) => self.bind(inst, inst.results[0], self.pure(inst)),
            Op::Load(id) => self.load(inst, id),
            Op::Store(id) => self.store(inst, id),
            Op::Discard(id) => self.discard(inst, id),
            Op::Atomic(op, id) => self.atomic(inst, op, id),
            Op::Sync(scope) => self.sync(inst, scope),
            Op::Cmma(op) => self.cmma(inst, op),
            Op::Plane(op) => self.plane(inst, op),
            Op::Matrix(op) => self.matrix(inst, op),
            Op::Transfer(op) => self.transfer(inst, op),
            Op::Barrier(op, id) => self.barrier(inst, op, id),
            Op::Schedule(op) => self.schedule(inst, op),
            Op::If { ref then, ref otherwise } => self.branch(inst, then, otherwise),
            Op::Block(label, ref body) => self.block(label, body),
            Op::Loop(label, ref body) => self.repeat(inst, label, body),
            Op::Break(_) | Op::Continue(_) | Op::Return | Op::Abort => {
                self.line(inst, self.exit(&inst.op))
            }
            Op::Check(message) => self.check(inst, message),
            Op::Print(message) => self.print(inst, message),
            Op::Panic(message) => self.line(inst, self.panic(message, &inst.args)),
            Op::AnyPanic => self.bind(inst, inst.results[0], Expr::atom("any_panic(report)")),
            // The assembler deletes a loop that has only an empty `asm volatile`.
            Op::SideEffect => self.line(inst, "fence();"),
            Op::UniformLoad(_) => unreachable!("barriers need no proof here"),
        }
    }

    /// The instruction that is written in place of an operand.
    fn inlined(&self, operand: Operand) -> Option<&'a Inst> {
        self.outline.inline(operand.value()?)
    }

    fn operand(&self, operand: Operand) -> Expr {
        match (operand, self.inlined(operand)) {
            (Operand::Constant(constant), _) => constant.into(),
            (_, Some(inst @ &Inst { op: Op::Load(id), .. })) => self.load_one(inst, id),
            (_, Some(inst)) => self.pure(inst),
            (Operand::Value(value), None) => {
                self.values[value.index()].clone().expect("a valid kernel defines values first")
            }
        }
    }

    /// Defines a value by a statement.
    fn bind(&mut self, inst: &Inst, value: Value, definition: Expr) {
        let info = self.kernel[value];
        let name = self.namer.name(info.name.unwrap_or("t"));
        self.line(inst, format_args!("const {} {name} = {definition};", info.ty));
        self.alias(value, Expr::atom(name));
    }

    /// Defines a value as text that is cheap to repeat and never changes its meaning.
    fn alias(&mut self, value: Value, text: Expr) {
        self.values[value.index()] = Some(text);
    }

    fn line(&mut self, inst: &Inst, text: impl Display) {
        let mark = self.mark(inst);
        self.out.line(format_args!("{text}{mark}"));
    }

    fn open(&mut self, inst: &Inst, text: impl Display) {
        let mark = self.mark(inst);
        self.out.open(format_args!("{text}{mark}"));
    }

    /// Attributes the next line to an instruction, and gives the comment to end that line with.
    fn mark(&mut self, inst: &Inst) -> String {
        let Location { file, line } = inst.location;
        if line == 0 {
            return String::new();
        }
        let last = core::mem::replace(&mut self.last_location, inst.location);
        match self.locations {
            Locations::Comments if last == inst.location => {}
            Locations::Comments if last.file == file => return format!("  // line {line}"),
            Locations::Comments => return format!("  // {}:{line}", plain_path(file)),
            Locations::Directives => {
                self.out.unindented(format_args!("#line {line} \"{}\"", plain_path(file)));
            }
        }
        String::new()
    }
}

/// A path that can stand in a comment, a C++ string and a PTX string. Other bytes are written as in
/// a URL, since PTX allows neither them nor escapes.
fn plain_path(path: &str) -> String {
    let mut plain = String::new();
    for byte in path.bytes() {
        match byte {
            b'\\' => plain.push('/'),
            b'"' | b'?' | b'*' | ..b' ' | 0x7f.. => plain += &format!("%{byte:02X}"),
            _ => plain.push(byte.into()),
        }
    }
    plain
}
