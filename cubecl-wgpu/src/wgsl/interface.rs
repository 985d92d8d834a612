//! What a shader gets from outside: bindings, scalars and positions.

use cubecl_ir::{DType, Kernel, MemoryId, Op, Position, Space, holds, walk};

use super::Printer;
use super::expr::Expr;

/// What a launch must pass to a shader.
///
/// Group 0 binds `buffers` in order, then the report buffer, then the table. The parameters are
/// immediates, or else a uniform buffer in group 1.
pub(crate) struct Interface {
    pub buffers: Vec<Binding>,
    pub reports: bool,
    /// The bytes of the kernel's constant tables. If there are none, nothing is bound for them.
    pub table: Vec<u8>,
    /// The 32-bit words of the parameter block.
    pub params: Vec<Word>,
    pub uses_immediates: bool,
}

pub(crate) struct Binding {
    /// Its index among the kernel's buffers, of which only those in use are bound.
    pub argument: usize,
    pub writable: bool,
    /// Its offset counts in `1 << offset_shift` bytes.
    pub offset_shift: u32,
    /// The size of an element of its WGSL array.
    pub cell_bytes: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Word {
    /// The low or high half of a scalar argument.
    Scalar { index: usize, high: bool },
    /// Where an argument starts within this entry of [`Interface::buffers`]. Bindings themselves
    /// must be aligned more coarsely than arguments are.
    Offset(usize),
    /// Bits that are always the same, which the driver cannot know.
    Constant(u32),
    /// A half of the launch's tag.
    Tag(usize),
}

/// The name, built-in and type of the entry point's parameter that has a position.
fn builtin(position: Position) -> [&'static str; 3] {
    match position {
        Position::Unit => ["unit_", "local_invocation_index", "u32"],
        Position::Cube(_) => ["cube_", "workgroup_id", "vec3<u32>"],
        Position::CubeCount(_) => ["cube_count_", "num_workgroups", "vec3<u32>"],
        Position::PlaneDim => ["plane_dim_", "subgroup_size", "u32"],
        Position::Plane => ["plane_", "subgroup_id", "u32"],
        Position::UnitInPlane => ["unit_in_plane_", "subgroup_invocation_id", "u32"],
    }
}

pub(super) fn position(position: Position) -> Expr {
    let [name, ..] = builtin(position);
    match position {
        Position::Cube(axis) | Position::CubeCount(axis) => {
            Expr::atom(format_args!("{name}.{}", ['x', 'y', 'z'][axis as usize]))
        }
        _ => Expr::atom(name),
    }
}

/// The entry point's parameters, as [`builtin`] gives them.
pub(super) fn builtins(kernel: &Kernel) -> Vec<[&'static str; 3]> {
    let mut used = vec![builtin(Position::Unit), builtin(Position::Cube(0))];
    walk(&kernel.body, &mut |inst| match inst.op {
        Op::Position(position) if !used.contains(&builtin(position)) => {
            used.push(builtin(position))
        }
        _ => {}
    });
    used
}

impl Printer<'_> {
    pub(super) fn param(&self, index: u32) -> Expr {
        let ty = self.kernel.params[index as usize].ty;
        let field = Expr::atom(format_args!("params_.{}", self.param_names[index as usize]));
        if ty.size() < 4 { self.device.decode(field, ty) } else { field }
    }

    /// Where a buffer argument starts within its binding, in multiples of its alignment.
    pub(super) fn offset(&self, id: MemoryId) -> Option<Expr> {
        let is_argument = matches!(self.kernel[id].space, Space::Buffer { .. });
        is_argument
            .then(|| Expr::atom(format_args!("params_.{}_start_", self.memory_names[id.index()])))
    }

    /// Declares the parameter block and the bindings.
    pub(super) fn interface(&mut self) -> Interface {
        let reports = holds(&self.kernel.body, |op| op.reports() || *op == Op::SideEffect);
        let used = (0..).zip(self.kernel.buffers()).zip(&self.layouts);
        let buffers: Vec<_> = used
            .filter_map(|((id, memory), layout)| {
                let (argument, writable) = (id as usize, memory.is_writable());
                let (offset_shift, cell_bytes) =
                    layout.map(|it| (it.alignment.ilog2(), it.cell_bytes()))?;
                Some(Binding { argument, writable, offset_shift, cell_bytes })
            })
            .collect();

        let params = self.declare_params(&buffers, reports);
        let uses_immediates = 4 * params.len() <= self.device.immediate_bytes as usize;
        self.out.line(match uses_immediates {
            true => "var<immediate> params_: Params_;",
            false => "@group(1) @binding(0) var<uniform> params_: Params_;",
        });
        let arguments = buffers.iter().map(|buffer| {
            let cell = self.layout(MemoryId(buffer.argument as u32)).cell_type();
            (buffer.writable, self.memory_names[buffer.argument].clone(), cell)
        });
        let report = reports.then(|| (true, "report_".into(), "atomic<u32>".into()));
        let mut bindings: Vec<_> = arguments.chain(report).collect();
        let mut table = Vec::new();
        for (memory, name) in self.kernel.memories.iter().zip(&self.memory_names) {
            if let Space::Constant(words) = &memory.space
                && self.is_in_buffer(words)
            {
                table.extend(words.iter().flat_map(|word| (word.bits() as u32).to_le_bytes()));
                bindings.push((false, name.clone(), "u32".into()));
            }
        }
        for (slot, (writable, name, cell)) in bindings.into_iter().enumerate() {
            let access = if writable { "read_write" } else { "read" };
            let head = format!("@group(0) @binding({slot}) var<storage, {access}>");
            self.out.line(format_args!("{head} {name}: array<{cell}>;"));
        }
        Interface { buffers, reports, table, params, uses_immediates }
    }

    fn declare_params(&mut self, buffers: &[Binding], reports: bool) -> Vec<Word> {
        let mut scalars = Vec::new();
        walk(&self.kernel.body, &mut |inst| {
            if let Op::Param(index) = inst.op {
                scalars.push(index as usize);
            }
        });
        // With the 64-bit ones first, nothing needs padding.
        scalars.sort_by_key(|&index| (self.kernel.params[index].ty.size() < 8, index));
        scalars.dedup();

        let mut words = Vec::new();
        self.out.open("struct Params_ {");
        for index in scalars {
            let ty = self.kernel.params[index].ty;
            let field = if ty.size() < 4 { DType::U32 } else { ty };
            self.out.line(format_args!("{}: {field},", self.param_names[index]));
            words.push(Word::Scalar { index, high: false });
            words.extend((ty.size() == 8).then_some(Word::Scalar { index, high: true }));
        }
        let mut hidden = |name: &str, word| {
            self.out.line(format_args!("{name}_: u32,"));
            words.push(word);
        };
        for (slot, buffer) in buffers.iter().enumerate() {
            hidden(&format!("{}_start", self.memory_names[buffer.argument]), Word::Offset(slot));
        }
        if reports {
            hidden("kernel", Word::Tag(0));
            hidden("launch", Word::Tag(1));
        }
        hidden("zero", Word::Constant(0));
        if self.visibility.has_strict_arithmetic() {
            for (name, value) in [("one", 1f32), ("minus_zero", -0.0)] {
                self.out.line(format_args!("{name}_: f32,"));
                words.push(Word::Constant(value.to_bits()));
            }
        }
        self.out.close("}");
        self.out.gap();
        // The struct's size is a multiple of its alignment.
        words.resize(words.len().next_multiple_of(2), Word::Constant(0));
        words
    }
}
