//! The plainest possible interpreter, as an oracle for the CPU device and the passes. It walks the
//! tree with all units of a cube in step, so it can run only kernels in which no unit spins.

use std::collections::HashMap;

use cubecl_ir::{
    Atomic, Binary, Constant, Inst, Label, MemoryId, Op, Operand, Plane, Position, Space, eval,
};

use crate::case::{Case, Outcome, Panic};

pub fn run(case: &Case, plane_size: usize) -> Outcome {
    let (mut buffers, mut printed) = (case.buffers.clone(), String::new());
    let [x, y, z] = case.cubes;
    let result = (0..x * y * z).try_for_each(|index| {
        let units = case.kernel.units() as usize;
        let mut cube = Cube {
            case,
            plane_size,
            position: [index % x, index / x % y, index / x / y],
            buffers: &mut buffers,
            printed: &mut printed,
            values: vec![vec![false.into(); case.kernel.values.len()]; units],
            elements: HashMap::new(),
            exits: HashMap::new(),
        };
        cube.region(&case.kernel.body, (0..units).collect()).map(drop)
    });
    Outcome { buffers: result.map(|()| buffers), printed }
}

type Units = Vec<usize>;

struct Cube<'a> {
    case: &'a Case,
    plane_size: usize,
    position: [u32; 3],
    buffers: &'a mut [Vec<Constant>],
    printed: &'a mut String,
    values: Vec<Vec<Constant>>,
    /// The other memories' elements, by the unit that owns them, if one does.
    elements: HashMap<(MemoryId, Option<usize>, usize), Constant>,
    /// The units that have taken each `break` (true) or `continue` (false).
    exits: HashMap<(Label, bool), Units>,
}

impl Cube<'_> {
    /// Gives the units that reach the end.
    fn region(&mut self, region: &[Inst], mut units: Units) -> Result<Units, Panic> {
        for inst in region {
            if units.is_empty() {
                break;
            }
            units = self.inst(inst, units)?;
        }
        Ok(units)
    }

    fn inst(&mut self, inst: &Inst, mut units: Units) -> Result<Units, Panic> {
        match inst.op {
            Op::If { ref then, ref otherwise } => {
                let (yes, no) =
                    units.iter().partition(|&&unit| self.args(inst, unit)[0].bits() == 1);
                units = [self.region(then, yes)?, self.region(otherwise, no)?].concat();
            }
            Op::Block(label, ref body) => {
                units = self.region(body, units)?;
                units.extend(self.exits.remove(&(label, true)).unwrap_or_default());
            }
            Op::Loop(label, ref body) => {
                while !units.is_empty() {
                    units = self.region(body, units)?;
                    units.extend(self.exits.remove(&(label, false)).unwrap_or_default());
                    units.sort_unstable();
                }
                units = self.exits.remove(&(label, true)).unwrap_or_default();
            }
            Op::Break(label) => self.exits.entry((label, true)).or_default().append(&mut units),
            Op::Continue(label) => self.exits.entry((label, false)).or_default().append(&mut units),
            Op::Return => units.clear(),
            _ => {
                for &unit in &units {
                    for (result, value) in inst.results.iter().zip(self.simple(inst, unit)?) {
                        self.values[unit][result.index()] = value;
                    }
                }
            }
        }
        units.sort_unstable();
        Ok(units)
    }

    fn args(&self, inst: &Inst, unit: usize) -> Vec<Constant> {
        let value = |arg: &Operand| match *arg {
            Operand::Value(value) => self.values[unit][value.index()],
            Operand::Constant(constant) => constant,
        };
        inst.args.iter().map(value).collect()
    }

    fn element(&mut self, id: MemoryId, unit: usize, index: usize) -> &mut Constant {
        let memory = &self.case.kernel[id];
        let (owner, initial) = match &memory.space {
            Space::Matrix(_) => unreachable!("random kernels have no matrices"),
            Space::Buffer { .. } => return &mut self.buffers[id.index()][index],
            Space::Constant(table) => (None, table[index]),
            Space::Shared { .. } => (None, Constant::max(memory.ty)),
            Space::Local { .. } => (Some(unit), Constant::max(memory.ty)),
        };
        assert!(index < memory.static_len().unwrap() as usize);
        self.elements.entry((id, owner, index)).or_insert(initial)
    }

    fn simple(&mut self, inst: &Inst, unit: usize) -> Result<Vec<Constant>, Panic> {
        let (args, kernel) = (self.args(inst, unit), &self.case.kernel);
        let bits: Vec<_> = args.iter().map(|arg| arg.bits()).collect();
        let line = |width| (0..width).map(move |n| (n, args[0].bits() as usize * width + n));
        let args = self.args(inst, unit);
        Ok(match inst.op {
            Op::Param(index) => vec![self.case.scalars[index as usize]],
            Op::Position(position) => vec![self.position(position, unit).into()],
            Op::Load(id) => {
                line(inst.results.len()).map(|(_, at)| *self.element(id, unit, at)).collect()
            }
            Op::Store(id) => {
                line(args.len() - 1).for_each(|(n, at)| *self.element(id, unit, at) = args[n + 1]);
                vec![]
            }
            Op::Discard(id) => {
                self.elements.retain(|&(memory, owner, _), _| (memory, owner) != (id, Some(unit)));
                vec![]
            }
            Op::Atomic(op, id) => {
                let element = self.element(id, unit, bits[0] as usize);
                vec![std::mem::replace(element, atomic(op, *element, &args[1..]))]
            }
            Op::Plane(op) => self.plane(op, inst, unit),
            Op::Check(id) if bits[0] == 0 => {
                let text = kernel[id].render(&bits[1..]);
                return Err((kernel[id].location.line, self.position, unit as u32, text));
            }
            Op::Print(id) => {
                self.printed.push_str(&kernel[id].render(&bits));
                vec![]
            }
            ref op => eval::op(op, &args).into_iter().collect(),
        })
    }

    fn position(&self, position: Position, unit: usize) -> u32 {
        match position {
            Position::Unit => unit as u32,
            Position::Cube(axis) => self.position[usize::from(axis)],
            Position::CubeCount(axis) => self.case.cubes[usize::from(axis)],
            Position::PlaneDim => self.plane_size as u32,
            Position::Plane => (unit / self.plane_size) as u32,
            Position::UnitInPlane => (unit % self.plane_size) as u32,
        }
    }

    fn plane(&self, op: Plane, inst: &Inst, unit: usize) -> Vec<Constant> {
        let (own, args) = (unit % self.plane_size, self.args(inst, unit));
        let members = unit - own..(unit - own + self.plane_size).min(self.values.len());
        let values: Vec<_> = members.map(|member| self.args(inst, member)[0]).collect();
        let fold = |op: Binary, count: usize| {
            let total = values[..count].iter().copied().reduce(|a, b| eval::binary(op, a, b));
            total.unwrap_or(Constant::from_int(args[0].ty(), (op == Binary::Mul).into()))
        };
        let from = |source: usize| *values.get(source).unwrap_or(&args[0]);
        let operand = args[args.len() - 1].bits() as usize;
        vec![match op {
            Plane::Reduce(op) => fold(op, values.len()),
            Plane::InclusiveScan(op) => fold(op, own + 1),
            Plane::ExclusiveScan(op) => fold(op, own),
            Plane::Shuffle => from(operand),
            Plane::ShuffleXor => from(own ^ operand),
            Plane::ShuffleUp => from(own.wrapping_sub(operand)),
            Plane::ShuffleDown => from(own + operand),
            Plane::Ballot => {
                let votes =
                    values.iter().rfold(0, |votes, vote| votes << 1 | u128::from(vote.bits()));
                return (0..4).map(|word| ((votes >> (32 * word)) as u32).into()).collect();
            }
        }]
    }
}

fn atomic(op: Atomic, old: Constant, operands: &[Constant]) -> Constant {
    let with = |op| eval::binary(op, old, operands[0]);
    match op {
        Atomic::CompareExchange if old == operands[0] => operands[1],
        Atomic::Load | Atomic::CompareExchange => old,
        Atomic::Store | Atomic::Swap => operands[0],
        Atomic::Add => with(Binary::Add),
        Atomic::Min => with(Binary::Min),
        Atomic::Max => with(Binary::Max),
        Atomic::And => with(Binary::And),
        Atomic::Or => with(Binary::Or),
        Atomic::Xor => with(Binary::Xor),
    }
}
