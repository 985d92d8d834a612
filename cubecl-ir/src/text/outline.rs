//! Which instructions become statements, and which become parts of expressions.

use crate::analysis::declarations;
use crate::{Inst, InstId, Kernel, MemoryId, Op, Operand, Space, Value};

/// How a target writes instructions, as far as [`Outline`] must know.
pub trait Syntax {
    /// Whether the text of an instruction has this operand more than once. Such an operand is
    /// always a name or a literal.
    fn repeats(&self, _inst: &Inst, _operand: usize) -> bool {
        false
    }
}

/// Decides which values are written where they are used, and where locals are declared.
///
/// Parameters and unnamed positions are always inline. So is the load of a variable that keeps its
/// value until the last use. Any other pure value or one-element load is inline if it has no Rust
/// name and one use in its own region, and moving it there changes nothing.
#[derive(Debug)]
pub struct Outline<'a> {
    inline: Vec<Option<&'a Inst>>,
    uses: Vec<Uses>,
    declarations: Vec<Option<InstId>>,
}

/// The deepest that expressions nest.
const MAX_DEPTH: u8 = 6;

#[derive(Clone, Copy, Debug, Default)]
struct Uses {
    count: u32,
    /// Whether one is in a region inside the definition's.
    nested: bool,
    /// The step before which they have all been evaluated.
    until: usize,
    /// How deep the user is in its statement.
    depth: u8,
}

/// An instruction in program order, where outer ones come before those inside them.
struct Step<'a> {
    inst: &'a Inst,
    /// The first step of this instruction's region.
    region_start: usize,
    /// The step after the last one inside this instruction.
    end: usize,
    enclosing_loop: Option<usize>,
}

impl<'a> Outline<'a> {
    /// Analyses a valid kernel.
    pub fn new(kernel: &'a Kernel, syntax: &dyn Syntax) -> Self {
        let mut steps = Vec::new();
        flatten(&kernel.body, None, &mut steps);
        let mut outline = Self {
            inline: vec![None; kernel.values.len()],
            uses: vec![Uses::default(); kernel.values.len()],
            declarations: declarations(kernel),
        };
        outline.choose(kernel, &steps, syntax);
        outline
    }

    /// The instruction to write in place of a value, or `None` if the value has a name.
    pub fn inline(&self, value: Value) -> Option<&'a Inst> {
        self.inline[value.index()]
    }

    /// Whether anything reads a value.
    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value.index()].count > 0
    }

    /// Whether an instruction is written where it stands.
    pub fn is_statement(&self, inst: &Inst) -> bool {
        inst.results.first().is_none_or(|&result| self.inline(result).is_none())
    }

    /// Whether no instruction [declares](Outline::declares) a local, so that it stands at the top.
    pub fn is_declared_at_top(&self, memory: MemoryId) -> bool {
        self.declarations[memory.index()].is_none()
    }

    /// Whether a local can be declared at this instruction: a `Discard`, or a `Store` to a
    /// variable, that comes before every other access and in whose region they all are.
    pub fn declares(&self, inst: &Inst) -> bool {
        inst.op.memories().any(|id| self.declarations[id.index()] == Some(inst.id))
    }

    fn choose(&mut self, kernel: &Kernel, steps: &[Step<'a>], syntax: &dyn Syntax) {
        let writes = Writes::new(kernel, steps);
        let mut defined_at = vec![0; kernel.values.len()];
        for (at, step) in steps.iter().enumerate() {
            step.inst.results.iter().for_each(|result| defined_at[result.index()] = at);
        }
        // Backwards, so that it is known where each user is evaluated.
        for (at, step) in steps.iter().enumerate().rev() {
            let inst = step.inst;
            // A wide store may be written as several, each of which could change the next operand.
            let is_wide_store = matches!(inst.op, Op::Store(_)) && inst.args.len() > 2;
            let (mut until, mut depth) = (at + usize::from(is_wide_store), 0);
            if let [result] = inst.results[..] {
                let uses = self.uses[result.index()];
                if can_inline(kernel, inst, at, uses, &writes) {
                    self.inline[result.index()] = Some(inst);
                    (until, depth) = (uses.until, uses.depth + 1);
                }
            }
            for (index, arg) in inst.args.iter().enumerate() {
                let Operand::Value(value) = arg else { continue };
                let definition = defined_at[value.index()];
                let uses = &mut self.uses[value.index()];
                uses.count += 1 + u32::from(syntax.repeats(inst, index));
                uses.nested |= steps[definition].region_start != step.region_start;
                uses.depth = depth;
                uses.until = uses.until.max(until);
                // A use in a loop happens again after all of that loop's writes.
                let mut enclosing = step.enclosing_loop;
                while let Some(start) = enclosing.filter(|&start| start > definition) {
                    uses.until = uses.until.max(steps[start].end);
                    enclosing = steps[start].enclosing_loop;
                }
            }
        }
    }
}

fn can_inline(kernel: &Kernel, inst: &Inst, at: usize, uses: Uses, writes: &Writes) -> bool {
    let name = kernel[inst.results[0]].name;
    let moves = name.is_none() && uses.count == 1 && !uses.nested && uses.depth < MAX_DEPTH;
    match inst.op {
        Op::Param(_) => true,
        Op::Position(_) => name.is_none(),
        Op::Load(id) if writes.may_change(kernel, id, at, uses.until) => false,
        Op::Load(id) if kernel[id].is_variable() => name.is_none_or(|name| name == kernel[id].name),
        Op::Load(_) => moves,
        _ => moves && inst.op.is_pure(),
    }
}

fn is_local(kernel: &Kernel, id: MemoryId) -> bool {
    matches!(kernel[id].space, Space::Local { .. })
}

fn flatten<'a>(region: &'a [Inst], enclosing_loop: Option<usize>, steps: &mut Vec<Step<'a>>) {
    let start = steps.len();
    for inst in region {
        let at = steps.len();
        steps.push(Step { inst, region_start: start, end: 0, enclosing_loop });
        let inner_loop = if matches!(inst.op, Op::Loop(..)) { Some(at) } else { enclosing_loop };
        inst.op.regions().for_each(|inner| flatten(inner, inner_loop, steps));
        steps[at].end = steps.len();
    }
}

/// The steps that a load must not be moved across, in order.
struct Writes {
    by_local: Vec<Vec<usize>>,
    /// For memory that units share. Branches and loops count, so that an early load stays early.
    outside: Vec<usize>,
}

impl Writes {
    fn new(kernel: &Kernel, steps: &[Step]) -> Self {
        let mut writes = Self { by_local: vec![vec![]; kernel.memories.len()], outside: vec![] };
        for (at, step) in steps.iter().enumerate() {
            let op = &step.inst.op;
            if op.is_pure() || matches!(op, Op::Load(_) | Op::Check(_)) {
                continue;
            }
            op.memories().for_each(|id| writes.by_local[id.index()].push(at));
            if !matches!(*op, Op::Store(id) | Op::Discard(id) if is_local(kernel, id)) {
                writes.outside.push(at);
            }
        }
        writes
    }

    fn may_change(&self, kernel: &Kernel, id: MemoryId, after: usize, before: usize) -> bool {
        let steps = if is_local(kernel, id) { &self.by_local[id.index()] } else { &self.outside };
        steps.get(steps.partition_point(|&at| at <= after)).is_some_and(|&at| at < before)
    }
}
