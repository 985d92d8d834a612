//! Random expressions. None can panic, and each has its type without help from its context.

use crate::Generator;
use crate::scope::root;
use crate::types::Ty;

impl Generator {
    pub fn expr(&mut self, ty: &Ty, depth: usize) -> String {
        if (depth == 0 || self.one_in(4))
            && let Some(place) = self.place(ty, false, depth)
        {
            return place;
        }
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        match self.below(16) {
            0 => format!(
                "(if {} {{ {} }} else {{ {} }})",
                self.condition(depth),
                self.expr(ty, depth),
                self.expr(ty, depth)
            ),
            1 => self.matching(depth, |this| this.expr(ty, depth)),
            2 => {
                self.scoped(|this| format!("({{ {} {} }})", this.stmt(depth), this.expr(ty, depth)))
            }
            3 => format!(
                "{}.unwrap_or({})",
                self.expr(&Ty::Option(ty.clone().into()), depth),
                self.expr(ty, depth)
            ),
            4 if self.one_in(2) => self.labelled_block(ty, depth),
            5 | 6 if let Some(call) = self.call(ty, depth) => call,
            7 if let Some(consumed) = self.consumer(ty, depth) => consumed,
            8 if *ty == Ty::U32 && !self.pending.is_empty() => format!("({})", self.feature_hash()),
            _ => self.operation(ty, depth),
        }
    }

    /// A short expression that changes no variable.
    pub fn operand(&mut self, ty: &Ty) -> String {
        let depth = usize::from(self.one_in(12));
        self.frozen(|this| this.expr(ty, depth))
    }

    /// A short `u32` that is known only at run time.
    pub fn input(&mut self) -> String {
        match self.place(&Ty::U32, false, 0) {
            Some(place) if !self.one_in(3) => place,
            _ => format!("xs[{}]", self.below(8)),
        }
    }

    /// A short condition that goes both ways.
    pub fn coin(&mut self) -> String {
        format!("odd({})", self.input())
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(name) => match self.below(5) {
                0 => format!("{name}::{}", self.word("MIN MAX")),
                1 => format!("{}{name}", self.below(128)),
                2 => format!("{}{name}", self.below(4)),
                _ => ty.made_of(&self.input()),
            },
            Ty::Bool if self.one_in(4) => self.word("true false").into(),
            Ty::Bool => self.coin(),
            Ty::Float => format!("({}f32)", self.word("0.0 -0.25 1.1 -7.0 100.7")),
            Ty::Defined(_) if !self.one_in(4) => ty.made_of(&self.input()),
            _ => self.operation(ty, 0),
        }
    }

    /// An index below `len`.
    pub fn index(&mut self, len: usize, depth: usize) -> String {
        match self.one_in(3) {
            true => self.below(len).to_string(),
            false if depth == 0 => format!("wrap({}, {len})", self.input()),
            false => self.frozen(|this| format!("({} % {len}) as usize", this.expr(&Ty::U32, 1))),
        }
    }

    /// A variable, or a part of one, that has this type.
    pub fn place(&mut self, ty: &Ty, is_written: bool, depth: usize) -> Option<String> {
        let mut candidates = self.visible(0);
        candidates.retain(|v| (v.is_mutable || !is_written) && v.ty.holds(ty));
        let variable = self.pick_any(&candidates)?;
        let (mut path, mut current) = (variable.name, variable.ty);
        // Fields and indices look through a reference by themselves.
        if current != *ty && path == format!("(*{})", root(&path)) && !self.one_in(3) {
            path = root(&path).into();
        }
        while current != *ty {
            let (step, part) = match current {
                Ty::Array(inner, len) if depth == 0 => (format!("[{}]", self.below(len)), *inner),
                Ty::Array(inner, len) => (format!("[{}]", self.index(len, depth - 1)), *inner),
                _ => {
                    let mut fields = current.fields();
                    fields.retain(|(_, field)| field.holds(ty));
                    let (name, field) = self.pick(&fields);
                    (format!(".{name}"), field)
                }
            };
            (path, current) = (path + &step, part);
        }
        Some(path)
    }

    /// May bind variables, so the caller scopes it.
    pub fn test(&mut self, depth: usize) -> String {
        if !self.one_in(3) {
            return self.condition(depth);
        }
        let inner = self.ty(0);
        let value = self.expr(&Ty::Option(inner.clone().into()), depth);
        let test = format!("let Some({}) = ({value})", self.bind(inner, false));
        if self.one_in(2) { format!("{test} && {}", self.condition(depth)) } else { test }
    }

    pub fn condition(&mut self, depth: usize) -> String {
        format!("({})", self.expr(&Ty::Bool, depth))
    }

    fn labelled_block(&mut self, ty: &Ty, depth: usize) -> String {
        let (label, condition) = (self.name("'block"), self.condition(depth));
        format!(
            "({label}: {{ if {condition} {{ break {label} {}; }} {} }})",
            self.expr(ty, depth),
            self.expr(ty, depth)
        )
    }

    fn call(&mut self, ty: &Ty, depth: usize) -> Option<String> {
        let fitting = Vec::from_iter(
            self.scope.callables.iter().filter(|(.., result)| result == ty).cloned(),
        );
        let (name, params, _) = self.pick_any(&fitting)?;
        let args = String::from_iter(params.iter().map(|param| self.expr(param, depth) + ", "));
        Some(format!("{name}({args}xs)"))
    }

    fn operation(&mut self, ty: &Ty, depth: usize) -> String {
        match ty {
            Ty::Int(name) => self.integer(name, depth),
            Ty::Bool => self.boolean(depth),
            // Finite, and zero or at least 2^-26, so that no device flushes a product.
            Ty::Float => match self.below(6) {
                0 => format!("({} as f32 * 0.3)", self.expr(&Ty::Int("i8"), depth)),
                1 | 3 => format!(
                    "(({} {} {} {} {}).clamp(-999.0, 999.0) + 0.3)",
                    self.expr(ty, depth),
                    self.word("+ - *"),
                    self.expr(ty, depth),
                    self.word("+ - *"),
                    self.expr(ty, depth)
                ),
                4 => format!(
                    "({} / ({}.abs().sqrt() + 1.0) + 0.3)",
                    self.expr(ty, depth),
                    self.expr(ty, depth)
                ),
                2 => format!(
                    "{}.{}()",
                    self.expr(ty, depth),
                    self.word("abs floor ceil round trunc fract round_ties_even")
                ),
                _ => format!(
                    "{}.{}({})",
                    self.expr(ty, depth),
                    self.word("min max"),
                    self.expr(ty, depth)
                ),
            },
            Ty::Option(inner) => match (self.below(if depth == 0 { 3 } else { 7 }), &**inner) {
                (0, _) => format!("None::<{inner}>"),
                (1, _) => format!("Some({})", self.expr(inner, depth)),
                (3, Ty::Int(_)) => {
                    let method = self.word("add sub mul div rem");
                    format!(
                        "{}.checked_{method}({})",
                        self.expr(inner, depth),
                        self.expr(inner, depth)
                    )
                }
                (4, _) => format!(
                    "{}.{}({})",
                    self.expr(ty, depth),
                    self.word("or and xor"),
                    self.expr(ty, depth)
                ),
                (5, _) => {
                    let from = self.ty(0);
                    format!(
                        "{}.and_then({})",
                        self.expr(&Ty::Option(from.clone().into()), depth),
                        self.closure(&[from], ty, depth)
                    )
                }
                (6, _) if let Some(place) = self.place(ty, true, depth) => {
                    format!("{place}.take()")
                }
                _ => format!("{}.then_some({})", self.condition(depth), self.expr(inner, depth)),
            },
            Ty::Tuple(a, b) => format!("({}, {})", self.expr(a, depth), self.expr(b, depth)),
            Ty::Array(inner, len) if *len > 3 && self.one_in(2) => {
                format!(
                    "core::array::from_fn::<_, {len}, _>(|i| select(odd(xs[i % 8]), {}, {}))",
                    self.leaf_value(inner),
                    self.leaf_value(inner)
                )
            }
            Ty::Array(inner, len) if *len > 3 => format!("[{}; {len}]", self.expr(inner, depth)),
            Ty::Array(inner, len) => format!(
                "[{}]",
                String::from_iter((0..*len).map(|_| self.expr(inner, depth) + ", "))
            ),
            Ty::Pair if depth > 0 && self.one_in(2) => {
                format!("({} + {})", self.expr(ty, depth), self.expr(ty, depth))
            }
            Ty::Pair if depth > 0 => format!(
                "(Pair {{ count: {}, ..{} }})",
                self.expr(&Ty::U32, depth),
                self.expr(ty, depth)
            ),
            Ty::Pair => format!(
                "(Pair {{ level: {}, count: {} }})",
                self.expr(&Ty::Int("i16"), 0),
                self.expr(&Ty::U32, 0)
            ),
            Ty::Shape => match self.below(3) {
                0 => "Shape::Empty".into(),
                1 => format!("Shape::Dot({})", self.expr(&Ty::U32, depth)),
                _ => format!(
                    "(Shape::Framed {{ pair: {}, filled: {} }})",
                    self.expr(&Ty::Pair, depth),
                    self.condition(depth)
                ),
            },
            Ty::Defined(definition) => {
                let variant = self.pick(&definition.variants);
                format!("({})", variant.with(|_, field| self.expr(field, depth)))
            }
        }
    }

    fn leaf_value(&mut self, ty: &Ty) -> String {
        self.frozen(|this| this.expr(ty, 0))
    }

    fn integer(&mut self, name: &'static str, depth: usize) -> String {
        let ty = &Ty::Int(name);
        match self.below(12) {
            0..=2 => format!(
                "({} {} {})",
                self.expr(ty, depth),
                self.word("+ - * & | ^"),
                self.expr(ty, depth)
            ),
            3 => format!(
                "({} {} (({} & 63) + 1))",
                self.expr(ty, depth),
                self.word("/ %"),
                self.expr(ty, depth)
            ),
            4 => {
                let count = self.int();
                format!(
                    "({} {} {})",
                    self.expr(ty, depth),
                    self.word("<< >>"),
                    self.expr(&count, depth)
                )
            }
            5 => {
                let method = self.word(
                    "min max saturating_add saturating_sub saturating_mul midpoint wrapping_mul",
                );
                format!("{}.{method}({})", self.expr(ty, depth), self.expr(ty, depth))
            }
            6 => format!(
                "{}.{}({})",
                self.expr(ty, depth),
                self.word("rotate_left rotate_right"),
                self.expr(&Ty::U32, depth)
            ),
            7 => format!(
                "(!{}.{}())",
                self.expr(ty, depth),
                self.word("swap_bytes reverse_bits wrapping_neg")
            ),
            8 => {
                let from = self.int();
                format!(
                    "({}.{}() as {name})",
                    self.expr(&from, depth),
                    self.word("count_ones leading_zeros trailing_zeros")
                )
            }
            9 if name == "u32"
                && let Some(place) = self.place(ty, true, depth) =>
            {
                format!("bump(&mut {place})")
            }
            _ => {
                let from = self.ty(0);
                format!("({} as {name})", self.expr(&from, depth))
            }
        }
    }

    fn boolean(&mut self, depth: usize) -> String {
        match self.below(6) {
            0 | 1 => format!(
                "({} {} {})",
                self.condition(depth),
                self.word("&& || && || ^ & |"),
                self.condition(depth)
            ),
            2 => format!("(!{})", self.condition(depth)),
            // Comparing anything but scalars borrows the left side.
            3 => {
                let ty = self.ty(1);
                self.frozen(|this| {
                    format!(
                        "({} {} {})",
                        this.expr(&ty, depth),
                        this.word("== !="),
                        this.expr(&ty, depth)
                    )
                })
            }
            _ => {
                let ty = self.ty(0);
                format!(
                    "({} {} {})",
                    self.expr(&ty, depth),
                    self.word("< <= > >= == !="),
                    self.expr(&ty, depth)
                )
            }
        }
    }

    pub fn closure(&mut self, params: &[Ty], result: &Ty, depth: usize) -> String {
        self.body(result, |this| {
            let outer = this.scope.variables.len();
            let param = |ty: &Ty| format!("{}: {ty}, ", this.bind_over(outer, ty.clone(), false));
            let params = String::from_iter(params.iter().map(param));
            format!("move |{params}| -> {result} {{ {} }}", this.expr(result, depth))
        })
    }
}
