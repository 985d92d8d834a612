//! How the body of a closure uses the variables around it.

use super::call::Frame;
use crate::lower::probe::Site;
use crate::lower::probe::calling::Calling;
use crate::lower::syntax::{Binding, Closure, Expr, Pat, SiteId, Slot};
use crate::lower::type_names;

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
    /// It is borrowed, so that its address may outlive the call.
    pub borrows: bool,
    /// It is called in place, which changes it if it is a closure with state of its own.
    pub is_called: bool,
    /// It is the receiver of a method whose `self` is this many references deep. The method borrows
    /// it if it is less deep itself, and else only copies or follows the reference that it holds.
    pub receiver_depth: Option<usize>,
    /// All this is done to an element of it.
    pub is_indexed: bool,
    /// It is used by an inner `move` closure.
    pub is_moved: bool,
    /// How many `*`s are written before it.
    pub derefs: usize,
    /// After those, references are followed until it is at most this many deep.
    pub coerced_depth: Option<usize>,
    /// Only parts of it may be used, which no path names.
    pub is_destructured: bool,
}

impl Access {
    /// How many references this follows from a value that is `depth` deep.
    pub fn reach(&self, depth: usize) -> usize {
        // A reference that is passed on is reborrowed, which follows it too.
        let coerced = self.coerced_depth.map_or(0, |kept| (depth + 1).saturating_sub(kept));
        coerced.max(self.derefs).min(depth)
    }

    /// Whether rustc may capture less of such a value: fields that no path names, or what lies
    /// behind references that a coercion follows, unseen here.
    pub fn may_reach_further(&self, depth: usize) -> bool {
        let may_be_coerced = self.consumes && self.coerced_depth.is_none();
        self.is_destructured || may_be_coerced && depth > self.derefs.max(1)
    }
}

const CONSUME: Access = Access {
    consumes: true,
    mutates: false,
    borrows: false,
    is_called: false,
    receiver_depth: None,
    is_indexed: false,
    is_moved: false,
    derefs: 0,
    coerced_depth: None,
    is_destructured: false,
};
const FOLLOW: Access = Access { coerced_depth: Some(0), ..CONSUME };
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
    if !closure.captures_fields {
        finder.found.extend(Vec::from_iter(finder.found.iter().map(whole_variable)));
    }
    finder.found
}

impl Use {
    /// The use of the first `count` fields of this path as the receiver of a user's `Deref`.
    pub fn dereferenced(&self, count: usize) -> Self {
        let (mut path, mut expr) = (self.path.clone(), self.expr);
        while let (Expr::Field(base, _), true) = (expr.bare(), path.fields.len() > count) {
            (_, expr) = (path.fields.pop(), base);
        }
        let receiver =
            Access { borrows: true, receiver_depth: Some(1), coerced_depth: Some(1), ..MUTATE };
        Self { path, expr, access: if self.access.is_moved { self.access } else { receiver } }
    }
}

/// A use that does nothing, but makes the closure capture all of another's variable.
fn whole_variable(used: &Use) -> Use {
    let mut expr = used.expr;
    while let Expr::Field(base, _) = *expr.bare() {
        expr = base;
    }
    let path = FieldPath { slot: used.path.slot, fields: Vec::new() };
    Use { path, expr, access: Access::default() }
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
                let moved = Access { is_moved: true, ..CONSUME };
                self.found.push(Use {
                    path,
                    expr,
                    access: if self.is_moved { moved } else { access },
                });
            }
            return;
        }
        let followed = Access { coerced_depth: Some(0), ..access };
        match *expr.bare() {
            Expr::Field(base, _) => self.place(base, Access { is_destructured: true, ..followed }),
            Expr::Index(_, base, index) => {
                self.place(base, Access { consumes: false, is_indexed: true, ..followed });
                self.value(index);
            }
            Expr::Deref(base) => {
                let Access { consumes, coerced_depth, is_destructured, .. } = access;
                let derefs = access.derefs + 1;
                self.place(
                    base,
                    Access { consumes, derefs, coerced_depth, is_destructured, ..CONSUME },
                );
            }
            _ => self.value(expr),
        }
    }

    fn matched(
        &mut self,
        scrutinee: &'static Expr,
        patterns: impl IntoIterator<Item = &'static Pat>,
    ) {
        let patterns = Vec::from_iter(patterns);
        let [shared, mutates] = [Binding::Ref, Binding::RefMut]
            .map(|mode| patterns.iter().any(|pattern| binds(pattern, mode)));
        let is_destructured = !matches!(patterns[..], [Pat::Bind(.., None)]);
        self.place(scrutinee, Access { mutates, borrows: shared, is_destructured, ..CONSUME });
    }

    /// The type of a parameter of what a site calls.
    fn param(&self, site: SiteId, index: usize) -> Option<&'static str> {
        match self.frame.site(site) {
            Site::Call(target) | Site::Path(target, ..) => target.param(index),
            _ => None,
        }
    }

    fn coerced(&mut self, expr: &'static Expr, ty: Option<&str>) {
        self.place(expr, Access { coerced_depth: ty.map(type_names::reference_depth), ..CONSUME });
    }

    fn arguments(&mut self, site: SiteId, args: &'static [Expr], first: usize) {
        for (index, arg) in args.iter().enumerate().skip(first) {
            self.coerced(arg, self.param(site, index));
        }
    }

    fn values(&mut self, exprs: impl IntoIterator<Item = &'static Expr>) {
        exprs.into_iter().for_each(|expr| self.value(expr));
    }

    fn value(&mut self, expr: &'static Expr) {
        match *expr {
            Expr::Bool(_)
            | Expr::Char(_)
            | Expr::Int(..)
            | Expr::Float(..)
            | Expr::Text(_)
            | Expr::Named(..)
            | Expr::Function(_)
            | Expr::Continue(_)
            | Expr::Terminate
            | Expr::Declare(_, None, _) => {}
            Expr::Variable(_) | Expr::Field(..) | Expr::Index(..) | Expr::Deref(_) => {
                self.place(expr, CONSUME)
            }
            Expr::Borrow(place, mutates) => {
                self.place(place, Access { mutates, borrows: true, ..MUTATE })
            }
            Expr::Coerce(inner, Some(site)) => match self.frame.site(site) {
                Site::Type(ty) => self.coerced(inner, Some(ty)),
                _ => self.value(inner),
            },
            Expr::Call(site, args) => self.arguments(site, args, 0),
            Expr::At(_, inner)
            | Expr::Coerce(inner, None)
            | Expr::Repeat(inner, _)
            | Expr::Cast(inner, _)
            | Expr::Unary(.., inner)
            | Expr::ToHost(_, inner, _)
            | Expr::Labelled(_, inner)
            | Expr::Try(inner, _) => self.value(inner),
            Expr::Tuple(parts)
            | Expr::Array(parts)
            | Expr::Panic(_, parts)
            | Expr::Print(_, parts) => self.values(parts),
            Expr::Binary(.., left, right) | Expr::And(left, right) | Expr::Or(left, right) => {
                self.values([left, right]);
            }
            Expr::Construct(.., fields, base) => {
                self.values(fields.iter().map(|(_, field)| field));
                base.into_iter()
                    .for_each(|base| self.place(base, Access { is_destructured: true, ..CONSUME }));
            }
            Expr::Range(start, end, _) => self.values(start.into_iter().chain(end)),
            Expr::Assign(place, value) | Expr::CompoundAssign(.., place, value) => {
                self.place(place, MUTATE);
                self.value(value);
            }
            Expr::MethodCall(site, args) => {
                let receiver = self.param(site, 0).unwrap_or_default();
                let access = Access {
                    mutates: type_names::is_mutable_reference(receiver),
                    borrows: receiver.starts_with('&'),
                    receiver_depth: Some(type_names::reference_depth(receiver)),
                    coerced_depth: Some(type_names::reference_depth(receiver)),
                    ..CONSUME
                };
                self.place(&args[0], access);
                self.arguments(site, args, 1);
            }
            Expr::CallValue(site, callee, args) => {
                let is_called = self.frame.calling(site) != Calling::ByValue;
                self.place(callee, Access { is_called, ..FOLLOW });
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

/// Whether a pattern binds a part of the matched place itself in this mode.
fn binds(pattern: &'static Pat, mode: Binding) -> bool {
    match pattern {
        Pat::Bind(_, _, own, _) if *own == mode => true,
        Pat::Deref(_) => false,
        _ => pattern.children().into_iter().any(|child| binds(child, mode)),
    }
}
