//! Flattens the IR into steps over as many registers as it likes.

use std::collections::HashMap;

use cubecl_ir::{
    Atomic, Binary, Compare, Constant, DType, Inst, Kernel, Label, Location, MemoryId, Op, Operand,
    Plane, SharedLayout, Space, Sync, ValidKernel, Value, legalize,
};
use cubecl_runtime::{Error, Result};

use super::allocate::{Kind, Scope, Virtual, allocate};
use super::hardware::warpgroup_sums;
use super::{Action, Pc, Place, Program, Step, Watch};
use crate::Profile;
use crate::lanes::{self, Combine};
use crate::registers::Reg;
use crate::storage::Storage;

pub(crate) fn compile(kernel: &ValidKernel, profile: &Profile) -> Result<Program> {
    let kernel = legalize::widen(kernel, &super::arithmetic::TYPES);
    let shared = SharedLayout::apart(&kernel);
    let mut lowering = Lowering {
        kernel: &kernel,
        profile,
        warpgroup_sums: warpgroup_sums(&kernel),
        steps: Vec::new(),
        registers: Vec::new(),
        scopes: Vec::new(),
        scope: 0,
        step_scopes: Vec::new(),
        values: vec![0; kernel.values.len()],
        constants: HashMap::new(),
        variables: HashMap::new(),
        places: Vec::new(),
        exits: vec![Exits::default(); kernel.labels as usize],
        last_poll: None,
        location: Location::default(),
    };
    lowering.place_memories(&shared)?;
    lowering.scoped(false, |lowering| lowering.region(&kernel.body))?;
    lowering.emit(Action::Exit, &[], &[]);

    let Lowering { mut steps, registers, scopes, step_scopes, places, .. } = lowering;
    let (units, plane_size) = (kernel.units() as usize, profile.plane_size.unwrap_or(1) as usize);
    let (layout, group_size) =
        allocate(&mut steps, &registers, &scopes, &step_scopes, units, plane_size);
    Ok(Program {
        steps,
        layout,
        places,
        shared_bytes: shared.bytes() as usize,
        units,
        group_size,
        plane_size,
        cluster_size: kernel.settings.cluster_size as usize,
        kernel,
    })
}

/// The jumps that wait to learn where a label's region ends.
#[derive(Clone, Default)]
struct Exits {
    breaks: Vec<Pc>,
    continues: Vec<Pc>,
}

pub(super) struct Lowering<'a> {
    pub kernel: &'a Kernel,
    pub profile: &'a Profile,
    pub warpgroup_sums: Vec<bool>,
    steps: Vec<Step>,
    registers: Vec<Virtual>,
    scopes: Vec<Scope>,
    scope: usize,
    step_scopes: Vec<usize>,
    values: Vec<Reg>,
    constants: HashMap<(bool, u64), Reg>,
    variables: HashMap<(MemoryId, u64), Reg>,
    places: Vec<Place>,
    exits: Vec<Exits>,
    last_poll: Option<Pc>,
    location: Location,
}

impl Lowering<'_> {
    fn place_memories(&mut self, shared: &SharedLayout) -> Result<()> {
        let kernel = self.kernel;
        for (index, indexed) in kernel.indexed_at_run_time().into_iter().enumerate() {
            let memory = &kernel.memories[index];
            let place = match &memory.space {
                Space::Buffer { .. } => Place::Buffer,
                &Space::Shared { len, .. } => {
                    let start = shared.offset(MemoryId(index as u32)) as usize;
                    Place::Shared(start..start + len as usize * memory.ty.size())
                }
                Space::Constant(values) => Place::Table(Storage::table(memory.ty, values)?),
                &Space::Local { len, .. } if indexed => {
                    let first = self.registers.len() as Reg;
                    (0..len).for_each(|_| _ = self.register(memory.ty, Kind::Element));
                    Place::Array(first..first + len)
                }
                Space::Local { .. } | Space::Matrix(_) => Place::Variables,
            };
            self.places.push(place);
        }
        Ok(())
    }

    fn here(&self) -> Pc {
        self.steps.len() as Pc
    }

    pub fn emit(&mut self, action: Action, inputs: &[Reg], outputs: &[Reg]) -> Pc {
        let (inputs, outputs, location) = (inputs.into(), outputs.into(), self.location);
        self.steps.push(Step { action, inputs, outputs, expiring: 0, location });
        self.step_scopes.push(self.scope);
        self.here() - 1
    }

    fn register(&mut self, ty: DType, kind: Kind) -> Reg {
        self.registers.push(Virtual { wide: ty.size() == 8, kind });
        self.registers.len() as Reg - 1
    }

    /// Emits a step with one new output.
    pub fn produce(&mut self, action: Action, inputs: &[Reg], ty: DType) -> Reg {
        let output = self.register(ty, Kind::Value);
        self.emit(action, inputs, &[output]);
        output
    }

    pub fn constant(&mut self, value: impl Into<Constant>) -> Reg {
        let value = value.into();
        let key = (value.ty().size() == 8, value.bits());
        if let Some(&register) = self.constants.get(&key) {
            return register;
        }
        let register = self.register(value.ty(), Kind::Constant(value.bits()));
        self.constants.insert(key, register);
        register
    }

    /// Registers for the outputs of one step.
    pub fn fresh(&mut self, ty: DType, count: usize) -> Vec<Reg> {
        (0..count).map(|_| self.register(ty, Kind::Value)).collect()
    }

    pub fn define(&mut self, value: Value, register: Reg) {
        self.values[value.index()] = register;
    }

    pub fn assign(&mut self, variable: Reg, value: Reg) {
        self.emit(Action::Move { live_until: 0 }, &[value], &[variable]);
    }

    pub fn plane_size(&self) -> usize {
        self.profile.plane_size.unwrap_or(1) as usize
    }

    /// Reads a line of shared or buffer memory on behalf of another operation.
    pub fn load_line(&mut self, memory: MemoryId, index: Reg, width: usize) -> Vec<Reg> {
        self.watch(Watch::Access { memory, width: width as u8, writes: false }, &[index]);
        let line = self.fresh(self.kernel[memory].ty, width);
        self.emit(Action::Load(memory), &[index], &line);
        line
    }

    /// The counterpart of [`Self::load_line`].
    pub fn store_line(&mut self, memory: MemoryId, index: Reg, line: &[Reg]) {
        self.watch(Watch::Access { memory, width: line.len() as u8, writes: true }, &[index]);
        self.emit(Action::Store(memory), &[&[index], line].concat(), &[]);
    }

    pub fn variable(&mut self, memory: MemoryId, element: u64) -> Reg {
        if let Some(&register) = self.variables.get(&(memory, element)) {
            return register;
        }
        let register = self.register(self.kernel[memory].ty, Kind::Variable);
        self.variables.insert((memory, element), register);
        register
    }

    pub fn unsupported(&self, op: &Op, ty: DType) -> Error {
        Error::KernelRefused {
            kernel: self.kernel.name.clone(),
            message: format!("the CPU device has no {op:?} on `{ty}`"),
            file: self.location.file,
            line: self.location.line,
        }
    }

    /// Points forward jumps at the next step.
    pub fn land(&mut self, jumps: &[Pc]) {
        let here = self.here();
        for &jump in jumps {
            if let Action::Jump(to) | Action::Branch(to) = &mut self.steps[jump as usize].action {
                *to = here;
            }
        }
    }

    fn scoped(&mut self, is_loop: bool, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (parent, start) = (self.scope, self.here());
        self.scope = self.scopes.len();
        self.scopes.push(Scope { parent, steps: start..start, is_loop });
        body(self)?;
        self.scopes[self.scope].steps.end = self.here();
        self.scope = parent;
        Ok(())
    }

    fn region(&mut self, region: &[Inst]) -> Result<()> {
        region.iter().try_for_each(|inst| self.inst(inst))
    }

    fn inst(&mut self, inst: &Inst) -> Result<()> {
        self.location = inst.location;
        let args: Vec<_> = (inst.args.iter())
            .map(|&arg| match arg {
                Operand::Value(value) => self.values[value.index()],
                Operand::Constant(constant) => self.constant(constant),
            })
            .collect();
        self.watch_before(inst, &args);
        match &inst.op {
            Op::If { then, otherwise } => return self.branch(args[0], then, otherwise),
            &Op::Block(label, ref body) => return self.labelled(label, body, false),
            &Op::Loop(label, ref body) => return self.labelled(label, body, true),
            Op::Break(label) => {
                let jump = self.emit(Action::Jump(0), &[], &[]);
                self.exits[label.index()].breaks.push(jump);
            }
            Op::Continue(label) => {
                let jump = self.emit(Action::Jump(0), &[], &[]);
                self.exits[label.index()].continues.push(jump);
            }
            Op::Return | Op::Abort => _ = self.emit(Action::Exit, &[], &[]),
            &Op::Param(index) => self.direct(Action::Param(index), &args, inst),
            &Op::Position(position) => self.direct(Action::Position(position), &args, inst),
            &Op::Sync(sync) => self.direct(Action::Sync(sync), &args, inst),
            &Op::Check(message) => self.direct(Action::Check(message), &args, inst),
            &Op::Print(message) => self.direct(Action::Print(message), &args, inst),
            &Op::Load(memory) => self.load(memory, &args, inst)?,
            &Op::Store(memory) => self.store(memory, &args, inst),
            Op::Discard(_) | Op::SideEffect => {}
            // A launch ends at its first panic.
            &Op::Panic(message) => {
                let args = [&[self.constant(false)], &args[..]].concat();
                self.direct(Action::Check(message), &args, inst);
            }
            Op::AnyPanic => self.values[inst.results[0].index()] = self.constant(false),
            &Op::UniformLoad(memory) => {
                let barrier = Inst::new(Op::Sync(Sync::Cube), &[], inst.location);
                let load = Inst { op: Op::Atomic(Atomic::Load, memory), ..inst.clone() };
                return self.region(&[barrier.clone(), load, barrier]);
            }
            &Op::Atomic(op, memory) => self.atomic(op, memory, &args, inst)?,
            &Op::Matrix(op) => self.matrix(op, &args, inst)?,
            &Op::Transfer(op) => self.direct(Action::Transfer(op), &args, inst),
            &Op::Barrier(op, memory) => self.barrier(op, memory, &args),
            &Op::Schedule(op) => self.schedule(op),
            &Op::Cmma(op) => self.cmma(op, &args)?,
            &Op::Plane(op) => self.plane(op, &args, inst)?,
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::MulAdd
            | Op::AddCarry
            | Op::Select
            | Op::Cast(_)
            | Op::RoundToOdd
            | Op::Packed(_)
            | Op::Bitcast(_) => self.values[inst.results[0].index()] = self.pure(inst, &args)?,
        }
        if self.profile.checked {
            let results: Vec<_> =
                inst.results.iter().map(|result| self.values[result.index()]).collect();
            self.watch_after(inst, &args, &results);
        }
        Ok(())
    }

    /// Emits a step whose outputs are the instruction's results.
    pub fn direct(&mut self, action: Action, inputs: &[Reg], inst: &Inst) {
        let mut outputs = Vec::new();
        for &result in &inst.results {
            self.values[result.index()] = self.register(self.kernel[result].ty, Kind::Value);
            outputs.push(self.values[result.index()]);
        }
        self.emit(action, inputs, &outputs);
    }

    fn branch(&mut self, condition: Reg, then: &[Inst], otherwise: &[Inst]) -> Result<()> {
        let mut skip = self.emit(Action::Branch(0), &[condition], &[]);
        self.scoped(false, |lowering| lowering.region(then))?;
        if !otherwise.is_empty() {
            let jump = self.emit(Action::Jump(0), &[], &[]);
            self.land(&[core::mem::replace(&mut skip, jump)]);
            self.scoped(false, |lowering| lowering.region(otherwise))?;
        }
        self.land(&[skip]);
        Ok(())
    }

    fn labelled(&mut self, label: Label, body: &[Inst], is_loop: bool) -> Result<()> {
        let (head, location) = (self.here(), self.location);
        self.scoped(is_loop, |lowering| {
            lowering.region(body)?;
            if is_loop {
                let continues = core::mem::take(&mut lowering.exits[label.index()].continues);
                lowering.land(&continues);
                lowering.location = location;
                let polls = lowering.last_poll >= Some(head);
                lowering.emit(Action::Repeat { head, polls }, &[], &[]);
            }
            Ok(())
        })?;
        let breaks = core::mem::take(&mut self.exits[label.index()].breaks);
        self.land(&breaks);
        Ok(())
    }

    /// The first element of an access, if it is to variables.
    fn first_variable(&self, memory: MemoryId, inst: &Inst, width: usize) -> Option<u64> {
        let index = inst.args[0].constant()?;
        matches!(self.places[memory.index()], Place::Variables).then(|| index.bits() * width as u64)
    }

    fn load(&mut self, memory: MemoryId, args: &[Reg], inst: &Inst) -> Result<()> {
        let ty = self.kernel[memory].ty;
        if let Some(first) = self.first_variable(memory, inst, inst.results.len()) {
            for (element, result) in (first..).zip(&inst.results) {
                let variable = self.variable(memory, element);
                self.values[result.index()] =
                    self.produce(Action::Move { live_until: 0 }, &[variable], ty);
            }
            return Ok(());
        }
        self.direct(Action::Load(memory), args, inst);
        if ty == DType::Bool {
            for result in &inst.results {
                let operands = [self.values[result.index()], self.constant(0)];
                self.values[result.index()] =
                    self.native(Op::Compare(Compare::Ne), DType::U32, &operands)?;
            }
        }
        Ok(())
    }

    fn store(&mut self, memory: MemoryId, args: &[Reg], inst: &Inst) {
        let Some(first) = self.first_variable(memory, inst, args.len() - 1) else {
            return self.direct(Action::Store(memory), args, inst);
        };
        for (element, &value) in (first..).zip(&args[1..]) {
            let variable = self.variable(memory, element);
            self.assign(variable, value);
        }
    }

    fn combine(&self, op: Binary, ty: DType) -> Result<Combine> {
        lanes::combine(op, ty).ok_or_else(|| self.unsupported(&Op::Binary(op), ty))
    }

    fn atomic(&mut self, op: Atomic, memory: MemoryId, args: &[Reg], inst: &Inst) -> Result<()> {
        let ty = self.kernel[memory].ty;
        let update = match op {
            Atomic::Load => |old, _| old,
            Atomic::Store | Atomic::Swap | Atomic::CompareExchange => |_, new| new,
            Atomic::Add => self.combine(Binary::Add, ty)?,
            Atomic::Min => self.combine(Binary::Min, ty)?,
            Atomic::Max => self.combine(Binary::Max, ty)?,
            Atomic::And => self.combine(Binary::And, ty)?,
            Atomic::Or => self.combine(Binary::Or, ty)?,
            Atomic::Xor => self.combine(Binary::Xor, ty)?,
        };
        if op != Atomic::Store {
            self.last_poll = Some(self.here());
        }
        self.direct(Action::Atomic(op, memory, update), args, inst);
        Ok(())
    }

    fn plane(&mut self, op: Plane, args: &[Reg], inst: &Inst) -> Result<()> {
        let (Plane::Reduce(binary) | Plane::InclusiveScan(binary) | Plane::ExclusiveScan(binary)) =
            op
        else {
            self.direct(Action::Plane(op, |own, _| own), args, inst);
            return Ok(());
        };
        let (value, ty) = self.widen(args[0], self.kernel.type_of(inst.args[0]))?;
        let identity = self.constant(Constant::from_int(ty, (binary == Binary::Mul).into()));
        let action = Action::Plane(op, self.combine(binary, ty)?);
        self.direct(action, &[value, identity], inst);
        Ok(())
    }
}
