//! The tree that `#[cube]` makes of a function: static data, without types.
//!
//! What depends on types is a [`SiteId`], an index into the table of [`Site`](crate::lower::probe::Site)s
//! that rustc fills in for each instantiation.

#![allow(missing_docs)]

pub use cubecl_ir::{Format, MathMode};

use super::probe::Dereferences;

/// An index into a function's sites.
pub type SiteId = u32;
/// Numbers a function's variables, its closures' included.
pub type Slot = u32;
/// Numbers a function's loops and labelled blocks.
pub type LabelId = u32;

type Ref<T> = &'static T;

pub struct Function {
    pub name: &'static str,
    pub file: &'static str,
    pub module: &'static str,
    pub line: u32,
    pub params: Ref<[Pat]>,
    /// The index and name of each `#[comptime]` parameter.
    pub comptime: Ref<[(usize, &'static str)]>,
    pub body: Expr,
    /// The type of the result.
    pub result: SiteId,
    pub slots: Slot,
    pub math: Option<MathMode>,
    /// Part of the language itself, so its code is attributed to its caller's line.
    pub builtin: bool,
}

pub struct Closure {
    pub params: Ref<[Pat]>,
    pub body: Expr,
    pub result: SiteId,
    pub is_move: bool,
    /// Before edition 2021, a closure captures whole variables.
    pub captures_fields: bool,
    /// The variables before this one are outside the closure.
    pub first_slot: Slot,
    /// The types of those that it names, where a move in place of a copy could show.
    pub variable_types: Ref<[(Slot, SiteId)]>,
}

/// How a struct or a variant is named.
#[derive(Clone, Copy)]
pub enum Name {
    /// Through its type, as in `Side::Left`, which no import can rename.
    Exact(&'static str),
    /// By a name that may be an alias, with the site that says which variant it is, if any does.
    Imported(&'static str, Option<SiteId>),
}

pub enum Expr {
    /// The expression is on this line.
    At(u32, Ref<Expr>),
    Bool(bool),
    Char(char),
    Int(i128, LiteralType),
    /// Parsed at both precisions, as rounding twice is not the same as rounding once.
    Float(f64, f32, LiteralType),
    Text(&'static str),
    Variable(Slot),
    Tuple(Ref<[Expr]>),
    Array(Ref<[Expr]>),
    Repeat(Ref<Expr>, SiteId),
    /// A struct or variant without fields, or a constructor that is not called.
    Named(SiteId, Name),
    /// A struct or a variant; the fields, then the `..base`.
    Construct(SiteId, Name, Ref<[(&'static str, Expr)]>, Option<Ref<Expr>>),
    /// The start, the end, and whether it is inclusive.
    Range(Option<Ref<Expr>>, Option<Ref<Expr>>, bool),
    Field(Ref<Expr>, &'static str),
    /// Only users' code has a site, for an impl of `Index`.
    Index(Option<SiteId>, Ref<Expr>, Ref<Expr>),
    Deref(Ref<Expr>),
    /// The place, and whether it is borrowed mutably.
    Borrow(Ref<Expr>, bool),
    /// Applies the deref coercion to the site's type, and checks that the value has that type.
    Coerce(Ref<Expr>, Option<SiteId>),
    Cast(Ref<Expr>, SiteId),
    Unary(Operator, SiteId, Ref<Expr>),
    Binary(Operator, SiteId, Ref<Expr>, Ref<Expr>),
    /// The second site says which side is evaluated first.
    CompoundAssign(Operator, SiteId, SiteId, Ref<Expr>, Ref<Expr>),
    Assign(Ref<Expr>, Ref<Expr>),
    And(Ref<Expr>, Ref<Expr>),
    Or(Ref<Expr>, Ref<Expr>),
    Call(SiteId, Ref<[Expr]>),
    /// As `Call`, but the first argument is borrowed or dereferenced to fit.
    MethodCall(SiteId, Ref<[Expr]>),
    /// Calls a closure, or a function that was passed as a value.
    CallValue(Option<SiteId>, Ref<Expr>, Ref<[Expr]>),
    Function(SiteId),
    Closure(Ref<Closure>),
    /// The value as the host's own, for a `comptime!` that mentions this text.
    ToHost(SiteId, Ref<Expr>, &'static str),
    /// Statements, then the value.
    Block(Ref<[Expr]>, Option<Ref<Expr>>),
    /// A `let` statement with its initialiser and `else`.
    Declare(Ref<Pat>, Option<Ref<Expr>>, Option<Ref<Expr>>),
    /// A `let` in a condition.
    Let(Ref<Pat>, Ref<Expr>),
    If(Ref<Expr>, Ref<Expr>, Option<Ref<Expr>>),
    Match(Ref<Expr>, Ref<[Arm]>),
    Labelled(LabelId, Ref<Expr>),
    /// The condition, if it is a `while`, and the body.
    Loop(LabelId, Option<Ref<Expr>>, Ref<Expr>),
    For(Ref<For>),
    Break(LabelId, Option<Ref<Expr>>),
    Continue(LabelId),
    Return(Option<Ref<Expr>>),
    /// The site converts the error.
    Try(Ref<Expr>, SiteId),
    Terminate,
    Panic(Ref<[Piece]>, Ref<[Expr]>),
    Print(Ref<[Piece]>, Ref<[Expr]>),
}

#[derive(Clone, Copy)]
pub enum LiteralType {
    Inferred(SiteId),
    /// The literal is a pattern.
    Scrutinee,
}

pub struct Arm(pub Pat, pub Option<Expr>, pub Expr);

pub struct For {
    pub label: LabelId,
    pub pattern: Pat,
    /// A call of `into_iter`.
    pub iterator: Expr,
    pub pull: SiteId,
    pub body: Expr,
    pub unroll: Option<Expr>,
}

pub enum Piece {
    Text(&'static str),
    Argument(usize, Format),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Neg,
    Not,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

pub enum Pat {
    Wild,
    Bind(Slot, &'static str, Binding, Option<Ref<Pat>>),
    /// A literal or a constant.
    Value(Ref<Expr>),
    Range(Option<Ref<Expr>>, Option<Ref<Expr>>, bool),
    Deref(Ref<Pat>),
    /// A tuple, tuple struct or variant: its name, and the patterns before and after a `..`.
    Tuple(Name, Ref<[Pat]>, Ref<[Pat]>),
    /// Any other struct or variant: its name, its fields, and whether it is written with braces.
    Struct(Name, Ref<[(&'static str, Pat)]>, bool),
    Slice(Ref<[Pat]>, Option<Ref<Pat>>, Ref<[Pat]>),
    /// Numbered within its function, as rustc may give equal patterns one address.
    Or(u32, Ref<[Pat]>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    /// Follows the default binding mode.
    Plain,
    Mut,
    Ref,
    RefMut,
}

/// What the lowering knows of a struct or an enum.
#[derive(Debug)]
pub struct Shape {
    pub name: &'static str,
    pub is_enum: bool,
    pub is_tuple_struct: bool,
    pub is_packed: bool,
    /// A struct has one.
    pub variants: Ref<[Variant]>,
    /// Only then is its `{:?}` form known.
    pub derives_debug: bool,
    pub dereferences: fn() -> Option<Dereferences>,
}

#[derive(Debug, PartialEq)]
pub struct Variant {
    pub name: &'static str,
    /// `"0"`, `"1"`… if they have no names.
    pub fields: Ref<[&'static str]>,
    pub discriminant: i128,
}

impl Expr {
    /// The expression without its line.
    pub(crate) fn bare(&'static self) -> &'static Self {
        if let Self::At(_, inner) = self { inner.bare() } else { self }
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        // Types in two blocks can share a name, and a type's arguments can decide how it dereferences.
        let facts = |shape: &Self| {
            let ty = (shape.dereferences)().map(|found| found.ty);
            (shape.name, shape.variants, shape.derives_debug, ty)
        };
        core::ptr::eq(self, other) || self.name == other.name && facts(self) == facts(other)
    }
}
