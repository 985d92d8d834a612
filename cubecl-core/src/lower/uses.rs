//! How the body of a closure uses the variables around it.

use super::call::Frame;
use crate::probe::Site;
use crate::syntax::{Binding, Closure, Expr, Pat, Slot};
use crate::type_names;

/// A variable and a chain of its fields, as written.
#[derive(Clone, PartialEq)]
pub(super) struct FieldPath {
    pub slot: Slot,
    pub fields: Vec<&'static str>,
}

impl FieldPath {
    pub fn of(expr: &'static Expr) -> Option<Self> {
        match *expr.bare() {
            Expr::Variable(slot) => Some(Self { slot, fields: Vec::new() }),
            Expr::Field(base, name) => Self::of(base).map(|mut path| {
                path.fields.push(name);
                path
            }),
            _ => None,
        }
    }

    pub fn starts_with(&self, other: &Self) -> bool {
        self.slot == other.slot && self.fields.starts_with(&other.fields)
    }
}

/// What is done to a place. It may seem to be consumed when it is only read.
#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    /// It may be moved or copied from.
    pub consumes: bool,
    /// It is assigned or borrowed mutably.
    pub mutates: bool,
    /// It is the receiver of a method whose `self` is this many references deep. The method borrows
    /// it if it is less deep itself, and else only copies or follows the reference that it holds.
    pub receiver_depth: Option<usize>,
    /// All this is done to an element of it.
    pub is_indexed: bool,
}

const CONSUME: Access =
    Access { consumes: true, mutates: false, receiver_depth: None, is_indexed: false };
const MUTATE: Access = Access { consumes: false, mutates: true, ..CONSUME };

pub(super) struct Use {
    pub path: FieldPath,
    pub expr: &'static Expr,
    pub access: Access,
}

pub(super) fn uses(closure: &'static Closure, frame: &Frame) -> Vec<Use> {
    let mut finder =
        Finder { frame, first_slot: closure.first_slot, is_moved: false, found: vec![] };
    finder.value(&closure.body);
    finder.found
}

struct Finder<'a> {
    frame: &'a Frame,
    first_slot: Slot,
    /// Whether this is inside an inner `move` closure, which copies what it uses.
    is_moved: bool,
    found: Vec<Use>,
}

impl Finder<'_> {
    fn place(&mut self, expr: &'static Expr, access: Access) {
        if let Some(path) = FieldPath::of(expr) {
            if path.slot < self.first_slot {
                self.found.push(Use {
                    path,
                    expr,
                    access: if self.is_moved { CONSUME } else { access },
                });
            }
            return;
        }
        match *expr.bare() {
            Expr::Field(base, _) => self.place(base, access),
            Expr::Index(base, index) => {
                self.place(base, Access { consumes: false, is_indexed: true, ..access });
                self.value(index);
            }
            _ => self.value(expr),
        }
    }

    fn matched(
        &mut self,
        scrutinee: &'static Expr,
        patterns: impl IntoIterator<Item = &'static Pat>,
    ) {
        let mutates = patterns.into_iter().any(borrows_mutably);
        self.place(scrutinee, Access { mutates, ..CONSUME });
    }

    fn values(&mut self, exprs: impl IntoIterator<Item = &'static Expr>) {
        exprs.into_iter().for_each(|expr| self.value(expr));
    }

    fn value(&mut self, expr: &'static Expr) {
        match *expr {
            Expr::Bool(_)
            | Expr::Int(..)
            | Expr::Float(..)
            | Expr::Text(_)
            | Expr::Named(..)
            | Expr::Function(_)
            | Expr::Continue(_)
            | Expr::Terminate
            | Expr::Declare(_, None, _) => {}
            Expr::Variable(_) | Expr::Field(..) | Expr::Index(..) => self.place(expr, CONSUME),
            Expr::At(_, inner)
            | Expr::Repeat(inner, _)
            | Expr::Deref(inner)
            | Expr::Coerce(inner, _)
            | Expr::Cast(inner, _)
            | Expr::Unary(.., inner)
            | Expr::ToHost(_, inner, _)
            | Expr::Labelled(_, inner)
            | Expr::Try(inner, _) => self.value(inner),
            Expr::Tuple(parts)
            | Expr::Array(parts)
            | Expr::Call(_, parts)
            | Expr::Panic(_, parts)
            | Expr::Print(_, parts) => self.values(parts),
            Expr::Binary(.., left, right) | Expr::And(left, right) | Expr::Or(left, right) => {
                self.values([left, right]);
            }
            Expr::Construct(.., fields, base) => {
                self.values(fields.iter().map(|(_, field)| field).chain(base));
            }
            Expr::Range(start, end, _) => self.values(start.into_iter().chain(end)),
            Expr::Borrow(place, mutates) => self.place(place, Access { mutates, ..MUTATE }),
            Expr::Assign(place, value) | Expr::CompoundAssign(.., place, value) => {
                self.place(place, MUTATE);
                self.value(value);
            }
            Expr::MethodCall(site, args) => {
                let receiver = match self.frame.site(site) {
                    Site::Call(target) => target.param(0).unwrap_or_default(),
                    _ => "",
                };
                let access = Access {
                    mutates: type_names::is_mutable_reference(receiver),
                    receiver_depth: Some(type_names::reference_depth(receiver)),
                    ..CONSUME
                };
                self.place(&args[0], access);
                self.values(&args[1..]);
            }
            Expr::CallValue(callee, args) => {
                // As a method that takes `&mut self`, or `self`.
                self.place(callee, Access { mutates: true, is_indexed: true, ..CONSUME });
                self.values(args);
            }
            Expr::Closure(closure) => {
                let outer = self.is_moved;
                self.is_moved |= closure.is_move;
                self.value(&closure.body);
                self.is_moved = outer;
            }
            Expr::Block(statements, tail) => self.values(statements.iter().chain(tail)),
            Expr::Declare(pattern, Some(init), otherwise) => {
                self.matched(init, [pattern]);
                self.values(otherwise);
            }
            Expr::Let(pattern, scrutinee) => self.matched(scrutinee, [pattern]),
            Expr::If(condition, then, otherwise) => {
                self.values([condition, then].into_iter().chain(otherwise));
            }
            Expr::Match(scrutinee, arms) => {
                self.matched(scrutinee, arms.iter().map(|arm| &arm.0));
                self.values(arms.iter().flat_map(|arm| arm.1.iter().chain([&arm.2])));
            }
            Expr::Loop(_, condition, body) => self.values(condition.into_iter().chain([body])),
            Expr::For(looping) => {
                self.values([&looping.iterator, &looping.body].into_iter().chain(&looping.unroll));
            }
            Expr::Break(_, value) | Expr::Return(value) => self.values(value),
        }
    }
}

/// Whether a pattern has a `ref mut` to the matched place itself.
fn borrows_mutably(pattern: &'static Pat) -> bool {
    match pattern {
        Pat::Bind(_, _, Binding::RefMut, _) => true,
        Pat::Deref(_) => false,
        _ => pattern.children().into_iter().any(borrows_mutably),
    }
}
