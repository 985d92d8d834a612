//! Lowers [`syntax`](crate::syntax) to IR by running it on symbolic values.
//!
//! Every call is inlined. Variables hold trees of [`Value`]s whose leaves are IR operands, so
//! structs, enums, references and closures cost nothing, and whatever is constant stays constant.
//! A leaf moves into an IR local only where two paths meet with different values (`merge`).

mod arithmetic;
mod call;
mod callable;
mod capture;
mod coerce;
mod constant;
mod control;
pub(crate) mod cube_type;
mod expr;
mod flow;
mod format;
mod host;
mod int128;
mod loops;
mod memory;
mod merge;
mod overload;
mod pattern;
mod place;
pub(crate) mod probe;
mod sequence;
pub(crate) mod support;
pub(crate) mod syntax;
mod transmute;
pub(crate) mod type_names;
mod uses;
mod value;
mod variable;
mod variant;
mod wide;
mod window;

use cubecl_ir::{Builder, DType, Features, Location};
use hashbrown::{HashMap, HashSet};

pub use host::Captures;
pub(crate) use host::panic_message;
pub(crate) use int128::Int128;
pub(crate) use memory::Storage;
pub use memory::Type;
pub(crate) use place::{Pointer, Step};
pub(crate) use sequence::{LINES_ACROSS, NO_WIDTH};
pub(crate) use value::shapes;
pub use value::{Kind, Value};
pub(crate) use window::View;

use crate::mirror::element::ScalarType;

/// The state of one kernel's lowering.
pub struct Lowerer {
    pub(crate) ir: Builder,
    pub(crate) checks: Checks,
    /// What the device can do.
    pub(crate) features: Features,
    /// The fewest and the most units in a plane, or zeros.
    pub(crate) plane_dims: [u32; 2],
    /// The types that `#[define]` chose.
    defined: Vec<DType>,
    frame: call::Frame,
    variables: variable::Variables,
    /// The open blocks and loops, outermost first.
    scopes: Vec<flow::Scope>,
    /// What each loop changed when it was last lowered.
    loop_hints: HashMap<u64, Vec<(u64, Value)>>,
    routes: place::Routes,
    callables: callable::Callables,
    constants: constant::Constants,
    /// How many references deep a host value is being converted.
    host_references: u32,
    /// The variables that have been assigned a reference to a newer one.
    holders: HashSet<variable::VariableId>,
    /// The references that an index or a call has followed, and must find unchanged at its end.
    pinned: Vec<Pointer>,
    layouts: Vec<memory::Layout>,
    /// Those that a pass over a loop made, and the next pass made again.
    abandoned_layouts: HashSet<usize>,
    /// Calls inlined and turns unrolled so far.
    expansions: u32,
}

/// Which faults a kernel looks for.
#[derive(Clone, Copy)]
pub(crate) struct Checks {
    pub bounds: bool,
    /// Bounds that the user has vouched for.
    pub unchecked_bounds: bool,
    pub address_overflow: bool,
}

/// The outcome of lowering an expression.
pub type Flow<T = Value> = Result<T, Stop>;

/// Why an expression gives no value.
pub enum Stop {
    /// Control is on its way to the end of this block. Nothing has been emitted for that yet.
    Exit(cubecl_ir::Label, Value),
    /// Control is known not to get here: it has panicked or looped, or needs a [`Value::Absent`].
    Unreachable,
    /// The kernel cannot be lowered.
    Refused(Box<(String, Location)>),
}

impl Lowerer {
    pub(crate) fn new(ir: Builder, checks: Checks, defined: Vec<DType>) -> Self {
        Self {
            ir,
            checks,
            features: Features::NONE,
            plane_dims: [0; 2],
            defined,
            frame: call::Frame::default(),
            variables: variable::Variables::default(),
            scopes: Vec::new(),
            loop_hints: HashMap::new(),
            routes: place::Routes::default(),
            callables: callable::Callables::default(),
            constants: constant::Constants::default(),
            host_references: 0,
            holders: HashSet::new(),
            pinned: Vec::new(),
            layouts: Vec::new(),
            abandoned_layouts: HashSet::new(),
            expansions: 0,
        }
    }

    /// Refuses the kernel, at the current line.
    pub fn refuse<T>(&self, message: impl Into<String>) -> Flow<T> {
        Self::refuse_at(self.ir.location, message.into())
    }

    pub(crate) fn refuse_at<T>(location: Location, message: String) -> Flow<T> {
        Err(Stop::Refused(Box::new((message, location))))
    }

    /// Refuses the kernel because the lowering has met what it has no rule for.
    pub(crate) fn unexpected<T>(&self, what: &str) -> Flow<T> {
        self.refuse(format!(
            "`#[cube]` cannot follow this code, where it finds {what}; write it another way, with \
             the types spelled out, and please report it"
        ))
    }

    /// Lowers something with other types in place of those that `#[define]` chose.
    pub(crate) fn with_defined(
        &mut self,
        dtypes: &[DType],
        lower: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let outer = core::mem::replace(&mut self.defined, dtypes.into());
        // The same loop holds other types here.
        let hints = core::mem::take(&mut self.loop_hints);
        let result = lower(self);
        (self.defined, self.loop_hints) = (outer, hints);
        result
    }

    /// What a Rust type is on this device, in this launch.
    pub(crate) fn dtype(&self, ty: ScalarType) -> Flow<DType> {
        match ty.resolve(self.ir.kernel().address, &self.defined) {
            Some(dtype) => Ok(dtype),
            None if let ScalarType::Int128 { .. } = ty => {
                self.refuse("128-bit integers cannot be in lines, tensors, atomics or tiles")
            }
            None => self.refuse("this type has no `#[define]` in the launched kernel"),
        }
    }
}
