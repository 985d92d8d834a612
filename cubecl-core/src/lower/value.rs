//! Symbolic values.

use std::any::{Any, type_name};
use std::rc::Rc;

use cubecl_ir::{Constant, MemoryId, Operand};

use super::{Flow, Lowerer, Stop, Type};
use crate::lower::syntax::Shape;
use crate::lower::type_names;

/// What a Rust value is while a kernel is lowered.
#[derive(Clone)]
pub enum Value {
    /// Nothing yet. Using it is a fault of the lowering, and refuses the kernel.
    Uninit,
    /// The payload of a variant that the value never is, or an element past the end of an array.
    /// Code that uses it never runs.
    Absent,
    /// A number or a `bool`.
    Scalar(Operand),
    /// Anything with parts.
    Node(Kind, Rc<Vec<Value>>),
    /// A comptime value that the kernel cannot look into.
    Host(Rc<HostValue<dyn Any>>),
    /// A scalar that is in an IR local. Only variables hold these; reading one loads it.
    Stored(MemoryId),
    /// An array of this length that is indexed at run time. Each scalar of its one element is
    /// [`Value::Stored`] in a local that is as many times longer. Only variables hold these.
    Spilled(usize, Rc<Value>),
}

/// What a [`Value::Host`] holds.
pub struct HostValue<T: ?Sized> {
    /// How many references deep its type is. They are carried whole too.
    pub(crate) depth: usize,
    pub(crate) value: T,
}

/// What the parts of a [`Value::Node`] are.
#[derive(Clone, PartialEq)]
pub enum Kind {
    /// The fields.
    Tuple,
    /// The fields.
    Struct(&'static Shape),
    /// The elements.
    Array,
    /// The lanes.
    Line,
    /// The one scalar of a line that has no width yet.
    Broadcast,
    /// The tag, then a [`Kind::Variant`] for each variant that it may be.
    Enum(&'static Shape),
    /// As an enum, whose variants are the routes to the places that it may point to.
    Ref,
    /// As an enum, whose variants are the functions and closures that it may be.
    Callable,
    /// The fields of the variant with this index, the indices along the route with this id, or the
    /// captures of the closure with this id.
    Variant(u32),
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Uninit, Self::Uninit) | (Self::Absent, Self::Absent) => true,
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Node(kind, a), Self::Node(other, b)) => {
                kind == other && (Rc::ptr_eq(a, b) || a == b)
            }
            (Self::Host(a), Self::Host(b)) => Rc::ptr_eq(a, b),
            (Self::Stored(a), Self::Stored(b)) => a == b,
            (Self::Spilled(_, a), Self::Spilled(_, b)) => a == b,
            _ => false,
        }
    }
}

impl<T: Into<Operand>> From<T> for Value {
    fn from(operand: T) -> Self {
        Self::Scalar(operand.into())
    }
}

impl Value {
    /// A value with parts.
    pub fn node(kind: Kind, parts: Vec<Value>) -> Self {
        Self::Node(kind, Rc::new(parts))
    }

    /// `()`
    pub fn unit() -> Self {
        Self::node(Kind::Tuple, Vec::new())
    }

    /// An opaque comptime value.
    pub fn host<T: 'static>(value: T) -> Self {
        let depth = type_names::reference_depth(type_name::<T>());
        Self::Host(Rc::new(HostValue { depth, value }))
    }

    /// A struct, or one variant of an enum.
    pub fn construct(shape: &'static Shape, variant: usize, fields: Vec<Value>) -> Self {
        if !shape.is_enum {
            return Self::node(Kind::Struct(shape), fields);
        }
        let payload = Self::node(Kind::Variant(variant as u32), fields);
        Self::node(Kind::Enum(shape), vec![tag(shape, variant).into(), payload])
    }

    /// `Some(payload)` if the condition holds, else `None`.
    pub(crate) fn some_if(condition: Operand, payload: Value) -> Self {
        let none = Self::node(Kind::Variant(0), Vec::new());
        let some = Self::node(Kind::Variant(1), vec![payload]);
        Self::node(Kind::Enum(shapes::OPTION), vec![condition.into(), none, some])
    }

    pub(crate) fn character(code_point: Self) -> Self {
        Self::construct(shapes::CHAR, 0, vec![code_point])
    }

    /// The number of a `char`. Any other value is as it is.
    pub(crate) fn code_point(&self) -> &Self {
        if self.kind() == Some(&Kind::Struct(shapes::CHAR)) { &self.parts()[0] } else { self }
    }

    pub(crate) fn line(lanes: impl IntoIterator<Item = Operand>) -> Self {
        Self::node(Kind::Line, lanes.into_iter().map(Self::Scalar).collect())
    }

    /// A value of a type with zero for each number, and of this variant if it is an enum.
    pub(crate) fn zeroed(ty: &Type, variant: usize) -> Self {
        match ty {
            Type::Scalar(ty) | Type::Atomic(ty) => Constant::from_bits(*ty, 0).into(),
            Type::Line(ty) => Self::line([Constant::from_bits(*ty, 0).into()]),
            Type::Array(len, _, element) => {
                Self::node(Kind::Array, vec![Self::zeroed(element, 0); *len])
            }
            Type::Node(kind, parts) => {
                let mut parts = Vec::from_iter(parts.iter().map(|(_, part)| Self::zeroed(part, 0)));
                if let Kind::Enum(shape) = kind {
                    parts[0] = tag(shape, variant).into();
                }
                Self::node(kind.clone(), parts)
            }
        }
    }

    pub(crate) fn kind(&self) -> Option<&Kind> {
        match self {
            Self::Node(kind, _) => Some(kind),
            Self::Spilled(..) => Some(&Kind::Array),
            _ => None,
        }
    }

    /// The parts of a node; anything else has none.
    pub fn parts(&self) -> &[Value] {
        match self {
            Self::Node(_, parts) => parts,
            _ => &[],
        }
    }

    /// Where a variant is among the parts of an enum or a reference.
    pub(crate) fn variant_position(&self, key: u32) -> Option<usize> {
        self.parts()
            .iter()
            .position(|part| matches!(part, Self::Node(Kind::Variant(k), _) if *k == key))
    }

    pub(crate) fn variant(&self, key: u32) -> Option<&Value> {
        self.variant_position(key).map(|index| &self.parts()[index])
    }

    pub(crate) fn constant(&self) -> Option<Constant> {
        match self {
            Self::Scalar(operand) => operand.constant(),
            _ => None,
        }
    }
}

/// The tag of a variant. With two variants it is a `bool`, which branches can use as it is.
pub(crate) fn tag(shape: &Shape, variant: usize) -> Constant {
    if shape.variants.len() == 2 { (variant == 1).into() } else { (variant as u32).into() }
}

impl Lowerer {
    /// The number or `bool` that a value is, behind any references.
    pub(crate) fn scalar(&mut self, value: &Value) -> Flow<Operand> {
        match self.peel(value.clone())? {
            Value::Scalar(operand) => Ok(operand),
            other if super::Int128::of(&other).is_some() => {
                self.refuse("a number of at most 64 bits is needed here")
            }
            other => self.unfit(&other, "a number is needed here"),
        }
    }

    /// Stops at a value that is not of the form that is needed.
    pub(crate) fn unfit<T>(&self, value: &Value, message: &str) -> Flow<T> {
        match value {
            Value::Absent => Err(Stop::Unreachable),
            Value::Uninit => self.unexpected("a variable without a value"),
            _ => self.refuse(message),
        }
    }

    /// A value that must be known while lowering. `what` names it for the error.
    pub(crate) fn known(&mut self, value: &Value, what: &str) -> Flow<Constant> {
        match self.scalar(value)?.constant() {
            Some(constant) => Ok(constant),
            None => self.refuse(format!(
                "{what} is only known at run time; derive it from constants and `#[comptime]` \
                 parameters, and `#[unroll]` any loop that it depends on"
            )),
        }
    }

    /// As [`Lowerer::known`], for a size or an index.
    pub(crate) fn known_size(&mut self, value: &Value, what: &str) -> Flow<usize> {
        Ok(self.known(value, what)?.bits() as usize)
    }
}

/// The shapes of the types that the lowering itself builds.
pub(crate) mod shapes {
    use crate::lower::syntax::{Shape, Variant};

    macro_rules! shapes {
        ($($id:ident = $name:literal $is_enum:literal $(tuple: $is_tuple:literal)? {
            $($variant:literal $discriminant:literal [$($field:literal),*])*
        })*) => {$(
            pub const $id: &Shape = &Shape {
                name: $name,
                is_enum: $is_enum,
                variants: &[$(Variant {
                    name: $variant,
                    fields: &[$($field),*],
                    discriminant: $discriminant,
                }),*],
                derives_debug: $is_enum,
                is_tuple_struct: false $(|| $is_tuple)?,
                is_packed: false,
                dereferences: || None,
            };
        )*};
    }

    // Full paths keep these apart from users' types of the same name.
    shapes! {
        OPTION = "core::Option" true { "None" 0 [] "Some" 1 ["0"] }
        RESULT = "core::Result" true { "Ok" 0 ["0"] "Err" 1 ["0"] }
        ORDERING = "core::Ordering" true { "Less" -1 [] "Equal" 0 [] "Greater" 1 [] }
        CONTROL_FLOW = "core::ControlFlow" true { "Continue" 0 ["0"] "Break" 1 ["0"] }
        FP_CATEGORY = "core::FpCategory" true {
            "Nan" 0 [] "Infinite" 1 [] "Zero" 2 [] "Subnormal" 3 [] "Normal" 4 []
        }
        GET_DISJOINT_MUT_ERROR = "core::GetDisjointMutError" true {
            "IndexOutOfBounds" 0 [] "OverlappingIndices" 1 []
        }
        REVERSE = "core::Reverse" false tuple: true { "Reverse" 0 ["0"] }
        WRAPPING = "core::Wrapping" false tuple: true { "Wrapping" 0 ["0"] }
        SATURATING = "core::Saturating" false tuple: true { "Saturating" 0 ["0"] }
        RANGE = "core::Range" false { "Range" 0 ["start", "end"] }
        RANGE_INCLUSIVE = "core::RangeInclusive" false { "RangeInclusive" 0 ["start", "end", "done"] }
        RANGE_FROM = "core::RangeFrom" false { "RangeFrom" 0 ["start"] }
        RANGE_TO = "core::RangeTo" false { "RangeTo" 0 ["end"] }
        RANGE_TO_INCLUSIVE = "core::RangeToInclusive" false { "RangeToInclusive" 0 ["end"] }
        RANGE_FULL = "core::RangeFull" false { "RangeFull" 0 [] }
        CHAR = "core::char" false { "char" 0 ["code"] }
        BOUND = "core::Bound" true { "Included" 0 ["0"] "Excluded" 1 ["0"] "Unbounded" 2 [] }
        U128 = "core::u128" false { "u128" 0 ["low", "high"] }
        I128 = "core::i128" false { "i128" 0 ["low", "high"] }
        PHANTOM_DATA = "core::PhantomData" false { "PhantomData" 0 [] }
        CONTAINER = "cubecl::Container" false { "Container" 0 ["data", "shape", "strides"] }
    }
}
