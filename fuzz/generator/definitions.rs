//! Random structs and enums.

use std::rc::Rc;

use crate::Generator;
use crate::types::Ty;

#[derive(Clone)]
pub struct Definition {
    pub name: &'static str,
    /// A struct has one.
    pub variants: Vec<Variant>,
    pub order: Order,
}

#[derive(Clone)]
pub struct Variant {
    pub path: String,
    pub fields: Vec<(String, Ty)>,
}

/// Where a type's comparisons come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// It has only a derived `==`.
    Absent,
    Derived,
    /// All are hand-written, and values that differ can be equal.
    ByKey,
    /// `Ord` is hand-written and disagrees with the rest, which shows which one is called.
    Mixed,
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Definition {
    pub fn is_enum(&self) -> bool {
        self.variants.len() > 1
    }
}

impl Variant {
    /// The variant as an expression, a pattern or a declaration, given the text of each field.
    pub fn with(&self, mut part: impl FnMut(&str, &Ty) -> String) -> String {
        let Some((first, _)) = self.fields.first() else { return self.path.clone() };
        let parts = self.fields.iter().map(|(name, ty)| match first == "0" {
            true => part(name, ty),
            false => format!("{name}: {}", part(name, ty)),
        });
        let (path, parts) = (&self.path, Vec::from_iter(parts).join(", "));
        if first == "0" { format!("{path}({parts})") } else { format!("{path} {{ {parts} }}") }
    }

    /// The last name of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }
}

impl Generator {
    fn variant(&mut self, path: String, types: Vec<Ty>) -> Variant {
        let prefix = self.pick(&["", "field"]);
        let fields = types.into_iter().enumerate().map(|(i, ty)| (format!("{prefix}{i}"), ty));
        Variant { path, fields: fields.collect() }
    }

    fn field_ty(&mut self, order: Order) -> Ty {
        match self.below(6) {
            0 | 1 if order == Order::Absent => self.small_ty(),
            2 if order == Order::Absent => self.structure(),
            0 => Ty::Option(self.int().into()),
            1 => Ty::Bool,
            _ => self.int(),
        }
    }

    /// Adds a struct to the pool, with a field of type `first` and one or two more.
    pub fn define_struct(&mut self, name: &'static str, order: Order, first: Ty) -> Ty {
        let mut types = vec![first];
        types.extend((0..1 + self.below(2)).map(|_| self.field_ty(order)));
        let variant = self.variant(name.into(), types);
        let end = if variant.fields[0].0 == "0" { ";" } else { "" };
        let declaration = format!("pub struct {}{end}", variant.with(|_, ty| ty.to_string()));
        self.define(Definition { name, variants: vec![variant], order }, &declaration)
    }

    /// A `repr`, and distinct discriminants. Some have another value in another type.
    fn discriminants(&mut self, count: usize) -> (String, Vec<String>) {
        let repr = self.word("u8 i8 u32 u32 i32 u64 i64");
        let top = format!("1 << {}", if repr.ends_with('8') { 7 } else { 31 });
        let third = format!("{repr}::MAX / 3");
        let values = ["0", "2 + 7", "!0", "!7", &top, &third].map(|value| format!(" = {value}"));
        (format!("#[repr({repr})]\n"), self.pick_distinct(&values, count))
    }

    /// Adds an enum to the pool, whose variants have up to `most_fields` fields.
    pub fn define_enum(&mut self, name: &'static str, order: Order, most_fields: usize) -> Ty {
        let count = 2 + self.below(3);
        let fullest = self.below(count);
        let variants =
            (0..count).zip(["Alpha", "Beta", "Gamma", "Delta"]).map(|(index, variant)| {
                let fields =
                    if index == fullest { most_fields } else { self.below(most_fields + 1) };
                let types = (0..fields).map(|_| self.field_ty(order)).collect();
                self.variant(format!("{name}::{variant}"), types)
            });
        let variants = Vec::from_iter(variants);

        let (repr, values) = match order == Order::Derived && !self.one_in(8) {
            true => self.discriminants(count),
            false => (String::new(), vec![String::new(); count]),
        };
        let lines = variants.iter().zip(values).map(|(variant, value)| {
            let bare = Variant { path: variant.name().into(), ..variant.clone() };
            format!("    {}{value},\n", bare.with(|_, ty| ty.to_string()))
        });
        let declaration = format!("{repr}pub enum {name} {{\n{}}}", String::from_iter(lines));
        self.define(Definition { name, variants, order }, &declaration)
    }

    /// Every type has `new`, which makes one from a word, and `Digest`.
    fn define(&mut self, definition: Definition, declaration: &str) -> Ty {
        let derives = match definition.order {
            Order::Absent => ", PartialEq",
            Order::Derived => ", PartialEq, Eq, PartialOrd, Ord",
            Order::ByKey => "",
            Order::Mixed => ", PartialEq, Eq, PartialOrd",
        };
        let (name, count) = (definition.name, definition.variants.len());
        let (mut made, mut digests) = (String::new(), String::new());
        for (index, variant) in definition.variants.iter().enumerate() {
            let value = variant.with(|_, ty| ty.made_of(self.word("word word (word>>2)")));
            made += &match index + 1 == count {
                true => format!("{{ {value} }}"),
                false => format!("if word % {count} == {index} {{ {value} }} else "),
            };
            let names = variant.fields.iter().map(|(field, _)| field);
            let digest = names.fold(index.to_string(), |all, one| format!("note({all}, *x{one})"));
            digests += &format!("{} => {digest}, ", variant.with(|field, _| format!("x{field}")));
        }
        self.items += &format!("#[cube]\n#[derive(Clone, Copy{derives})]\n{declaration}\n");
        self.implement(name, &format!("fn new(word: u32) -> Self {{ {made} }}"));
        let digest = format!("fn digest(&self) -> u32 {{ match self {{ {digests}}} }}");
        self.implement(&format!("Digest for {name}"), &digest);

        let definition = Rc::new(definition);
        self.pool.types.push(definition.clone());
        Ty::Defined(definition)
    }
}
