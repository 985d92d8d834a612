//! A kernel and the things in it.

use core::fmt;
use core::ops::Index;

use smallvec::SmallVec;

use crate::{Constant, DType, MathMode, Message, Op, Settings, TensorMap};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The id as an index into a side table.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// The result of an instruction. It never changes, and is visible to the later instructions of
    /// the same region, nested ones included.
    Value,
    /// An entry of [`Kernel::memories`].
    MemoryId,
    /// An entry of [`Kernel::messages`].
    MessageId,
    /// Names one block or loop.
    Label,
    /// The place of an instruction in its kernel's text, where those inside it follow it. A pass
    /// that adds or removes instructions numbers them again.
    InstId,
}

/// One function, with every call inlined, that each unit of a launch runs.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The Rust function's name. Like every name here it is any text, and need not be unique.
    pub name: String,
    /// The units of a cube along x, y and z.
    pub cube_dim: [u32; 3],
    /// What `usize` became: `U32` or `U64`.
    pub address: DType,
    /// The scalars that a launch passes, in order.
    pub params: Vec<Param>,
    /// Everything that can be loaded from. Buffers come first, in the order that a launch passes
    /// them, used or not.
    pub memories: Vec<Memory>,
    /// The buffers that are copied a box at a time.
    pub tensor_maps: Vec<TensorMap>,
    /// How the cubes are started.
    pub settings: Settings,
    /// What each [`Value`] is.
    pub values: Vec<ValueInfo>,
    /// What checks and prints say.
    pub messages: Vec<Message>,
    /// The number of labels: each is below this.
    pub labels: u32,
    /// The loops that the user has promised to end.
    pub finite_loops: Vec<Label>,
    /// The instructions.
    pub body: Region,
}

/// Instructions that run in order.
pub type Region = Vec<Inst>;

/// An operation with its operands and results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// What side tables know it by.
    pub id: InstId,
    /// What is done.
    pub op: Op,
    /// The operands.
    pub args: SmallVec<[Operand; 2]>,
    /// The values that the instruction defines.
    pub results: SmallVec<[Value; 4]>,
    /// Applies if the operation computes with floats or compares them.
    pub math: MathMode,
    /// The Rust code that it came from.
    pub location: Location,
}

/// An input of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The result of an earlier instruction.
    Value(Value),
    /// A constant.
    Constant(Constant),
}

/// The type and name of a [`Value`].
#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    /// Its type.
    pub ty: DType,
    /// The Rust variable that first held it.
    pub name: Option<&'static str>,
}

/// A scalar that is passed at launch.
#[derive(Clone, Debug)]
pub struct Param {
    /// Its name in Rust.
    pub name: String,
    /// Its type.
    pub ty: DType,
}

/// A run of elements of one type. No access to one memory affects another.
#[derive(Clone, Debug)]
pub struct Memory {
    /// Its name in Rust.
    pub name: String,
    /// The type of its elements.
    pub ty: DType,
    /// Where it is.
    pub space: Space,
    /// If set, only [`Op::Atomic`] touches it; if not, that never does.
    pub atomic: bool,
}

/// Where a [`Memory`] is. Lengths count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer passed at launch.
    Buffer {
        /// Whether the kernel may write it.
        writable: bool,
    },
    /// One per cube. It starts with unspecified values.
    Shared {
        /// The number of elements.
        len: u32,
        /// The alignment of its start, in bytes.
        align: u32,
    },
    /// One per unit. It starts with unspecified values. With one element it is a variable.
    Local {
        /// The number of elements.
        len: u32,
        /// Whether the program declared it without values, so that reading an element before
        /// writing it is the program's fault. Other locals may be read and copied at any time.
        uninit: bool,
    },
    /// One per plane, which only [`Op::Cmma`] touches. It starts with unspecified values.
    Matrix(crate::cmma::Matrix),
    /// A read-only table.
    Constant(Vec<Constant>),
}

/// A place in Rust source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The path that `file!()` gives.
    pub file: &'static str,
    /// Counts from 1.
    pub line: u32,
}

impl Kernel {
    /// The type of an operand.
    pub fn type_of(&self, operand: impl Into<Operand>) -> DType {
        match operand.into() {
            Operand::Value(value) => self[value].ty,
            Operand::Constant(constant) => constant.ty(),
        }
    }

    /// The number of units in a cube.
    pub fn units(&self) -> u32 {
        self.cube_dim.iter().product()
    }

    /// The buffers, in launch order.
    pub fn buffers(&self) -> impl Iterator<Item = &Memory> {
        self.memories.iter().take_while(|memory| matches!(memory.space, Space::Buffer { .. }))
    }

    /// The number of instructions: each id is below this.
    pub fn instruction_count(&self) -> usize {
        self.body.last().map_or(0, |last| last.last_id().index() + 1)
    }

    pub(crate) fn number_instructions(&mut self) {
        let mut ids = (0..).map(InstId);
        walk_mut(&mut self.body, &mut |inst| inst.id = ids.next().unwrap_or(inst.id));
    }

    /// Adds a value for a new instruction to define.
    pub fn new_value(&mut self, ty: DType) -> Value {
        self.values.push(ValueInfo { ty, name: None });
        Value(self.values.len() as u32 - 1)
    }

    /// Adds a memory.
    pub fn new_memory(&mut self, memory: Memory) -> MemoryId {
        self.memories.push(memory);
        MemoryId(self.memories.len() as u32 - 1)
    }

    /// Adds a label.
    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }
}

/// Calls `visit` on each instruction of a region, outer ones before those inside them.
pub fn walk<'a>(region: &'a [Inst], visit: &mut impl FnMut(&'a Inst)) {
    for inst in region {
        visit(inst);
        inst.op.regions().for_each(|inner| walk(inner, visit));
    }
}

/// Whether some instruction of a region, at any depth, has an operation that passes `test`.
pub fn holds(region: &[Inst], test: impl Fn(&Op) -> bool) -> bool {
    fn search(region: &[Inst], test: &dyn Fn(&Op) -> bool) -> bool {
        region.iter().any(|inst| test(&inst.op) || inst.op.regions().any(|it| search(it, test)))
    }
    search(region, &test)
}

/// As [`walk`], for rewriting.
pub fn walk_mut(region: &mut [Inst], visit: &mut impl FnMut(&mut Inst)) {
    for inst in region {
        visit(inst);
        inst.op.regions_mut().for_each(|inner| walk_mut(inner, visit));
    }
}

impl Inst {
    /// An instruction without results, in strict math. It gets its id once it is in a kernel.
    pub fn new(op: Op, args: &[Operand], location: Location) -> Self {
        let (id, results, math) = (InstId(u32::MAX), SmallVec::new(), MathMode::Strict);
        Self { id, op, args: args.into(), results, math, location }
    }

    /// The id of the last instruction inside it, or its own.
    pub fn last_id(&self) -> InstId {
        self.op.regions().rev().find_map(|inner| inner.last()).map_or(self.id, Self::last_id)
    }

    /// As [`holds`], for this instruction and those inside it.
    pub fn holds(&self, test: impl Fn(&Op) -> bool) -> bool {
        holds(core::slice::from_ref(self), test)
    }
}

impl Operand {
    /// The constant, if this is one.
    pub fn constant(self) -> Option<Constant> {
        match self {
            Self::Constant(constant) => Some(constant),
            Self::Value(_) => None,
        }
    }

    /// The value, if this is one.
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) => Some(value),
            Self::Constant(_) => None,
        }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl<T: Into<Constant>> From<T> for Operand {
    fn from(constant: T) -> Self {
        Self::Constant(constant.into())
    }
}

impl Memory {
    /// The number of elements, which for a buffer is only known at launch.
    pub fn static_len(&self) -> Option<u32> {
        match &self.space {
            Space::Buffer { .. } => None,
            Space::Shared { len, .. } | Space::Local { len, .. } => Some(*len),
            Space::Matrix(matrix) => Some(matrix.size().0 * matrix.size().1),
            Space::Constant(table) => Some(table.len() as u32),
        }
    }

    /// Whether it is a local with one element.
    pub fn is_variable(&self) -> bool {
        matches!(self.space, Space::Local { len: 1, .. })
    }

    /// Whether the kernel may write it.
    pub fn is_writable(&self) -> bool {
        !matches!(self.space, Space::Buffer { writable: false } | Space::Constant(_))
    }
}

impl Index<Value> for Kernel {
    type Output = ValueInfo;

    fn index(&self, value: Value) -> &ValueInfo {
        &self.values[value.index()]
    }
}

impl Index<MemoryId> for Kernel {
    type Output = Memory;

    fn index(&self, id: MemoryId) -> &Memory {
        &self.memories[id.index()]
    }
}

impl Index<MessageId> for Kernel {
    type Output = Message;

    fn index(&self, id: MessageId) -> &Message {
        &self.messages[id.index()]
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
