//! Random expressions. None can panic, and each has its type without help from its context.

use crate::Generator;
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
            _ => self.operation(ty, depth),
        }
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(name) => match self.below(5) {
                0 => format!("{name}::{}", self.word("MIN MAX")),
                1 => format!("{}{name}", self.below(128)),
                2 => format!("{}{name}", self.below(4)),
                _ => format!("(xs[{}] as {name})", self.below(8)),
            },
            Ty::Bool if self.one_in(4) => self.word("true false").into(),
            Ty::Bool => format!("(xs[{}] % 2 == 0)", self.below(8)),
            Ty::Float => format!("({}f32)", self.word("0.0 -0.25 1.5 -7.0 100.75")),
            _ => self.operation(ty, 0),
        }
    }

    /// An index below `len`.
    pub fn index(&mut self, len: usize, depth: usize) -> String {
        match self.one_in(3) {
            true => self.below(len).to_string(),
            false => self
                .frozen(|this| format!("({} % {len}) as usize", this.expr(&Ty::U32, depth.min(1)))),
        }
    }

    /// A variable, or a part of one, that has this type.
    pub fn place(&mut self, ty: &Ty, is_written: bool, depth: usize) -> Option<String> {
        let candidates =
            self.variables.iter().filter(|v| (v.is_mutable || !is_written) && holds(&v.ty, ty));
        let candidates = Vec::from_iter(candidates.cloned());
        let variable = (!candidates.is_empty()).then(|| self.pick(&candidates))?;
        let (mut path, mut current) = (variable.name, variable.ty);
        while current != *ty {
            let (step, part) = match current {
                Ty::Array(inner, len) if depth == 0 => (format!("[{}]", self.below(len)), *inner),
                Ty::Array(inner, len) => (format!("[{}]", self.index(len, depth - 1)), *inner),
                Ty::Tuple(a, b) if !holds(&b, ty) || holds(&a, ty) && self.one_in(2) => {
                    (".0".into(), *a)
                }
                Ty::Tuple(_, b) => (".1".into(), *b),
                _ if *ty == Ty::U32 => (".count".into(), ty.clone()),
                _ => (".level".into(), ty.clone()),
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
        let test = format!("let Some({}) = ({value})", self.declare(inner, false));
        if self.one_in(2) { format!("{test} && {}", self.condition(depth)) } else { test }
    }

    pub fn condition(&mut self, depth: usize) -> String {
        format!("({})", self.expr(&Ty::Bool, depth))
    }

    /// A `match` whose arms `arm` writes.
    pub fn matching(&mut self, depth: usize, mut arm: impl FnMut(&mut Self) -> String) -> String {
        let ty = self.ty(1);
        let scrutinee = self.expr(&ty, depth);
        let arms = (0..1 + self.below(3)).map(|_| {
            self.scoped(|this| {
                let pattern = this.pattern(&ty, true);
                let guard = this
                    .one_in(3)
                    .then(|| this.frozen(|this| format!(" if {}", this.condition(depth.min(1)))));
                format!("{pattern}{} => {{ {} }}\n", guard.unwrap_or_default(), arm(this))
            })
        });
        let arms = String::from_iter(arms);
        format!("(match ({{ {scrutinee} }}) {{\n{arms}_ => {{ {} }} }})", arm(self))
    }

    fn pattern(&mut self, ty: &Ty, may_bind: bool) -> String {
        match ty {
            _ if may_bind && self.one_in(5) => self.declare(ty.clone(), false),
            _ if self.one_in(8) => {
                format!("({} | {})", self.pattern(ty, false), self.pattern(ty, false))
            }
            Ty::Int(name) => match self.below(4) {
                0 => self.below(4).to_string(),
                1 if may_bind => format!("{} @ {name}::MIN..=60", self.declare(ty.clone(), false)),
                2 => format!("({}..)", self.below(128)),
                _ => "_".into(),
            },
            Ty::Bool => self.word("true false").into(),
            Ty::Float => "_".into(),
            Ty::Option(_) if self.one_in(3) => "None".into(),
            Ty::Option(inner) => format!("Some({})", self.pattern(inner, may_bind)),
            Ty::Tuple(a, b) => {
                format!("({}, {})", self.pattern(a, may_bind), self.pattern(b, may_bind))
            }
            Ty::Array(inner, _) if self.one_in(2) => {
                format!("[{}, ..]", self.pattern(inner, may_bind))
            }
            Ty::Array(inner, _) => format!("[.., {}]", self.pattern(inner, may_bind)),
            Ty::Pair => format!("Pair {{ count: {}, .. }}", self.pattern(&Ty::U32, may_bind)),
            Ty::Shape => match self.below(3) {
                0 => "Shape::Empty".into(),
                1 => format!("Shape::Dot({})", self.pattern(&Ty::U32, may_bind)),
                _ => format!("Shape::Framed {{ pair: {}, .. }}", self.pattern(&Ty::Pair, may_bind)),
            },
        }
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
        let fitting =
            Vec::from_iter(self.callables.iter().filter(|(.., result)| result == ty).cloned());
        let (name, params, _) = (!fitting.is_empty()).then(|| self.pick(&fitting))?;
        let args = String::from_iter(params.iter().map(|param| self.expr(param, depth) + ", "));
        Some(format!("{name}({args}xs)"))
    }

    fn operation(&mut self, ty: &Ty, depth: usize) -> String {
        match ty {
            Ty::Int(name) => self.integer(name, depth),
            Ty::Bool => self.boolean(depth),
            // Multiples of a quarter, far below 2^24.
            Ty::Float => match self.below(4) {
                0 => format!("({} as f32 * 0.25)", self.expr(&Ty::Int("i8"), depth)),
                1 => format!(
                    "({} {} {}).clamp(-999.0, 999.0)",
                    self.expr(ty, depth),
                    self.word("+ -"),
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
                    "core::array::from_fn::<_, {len}, _>(|i| select(xs[i % 8] % 2 == 0, {}, {}))",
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
            let params = String::from_iter(
                params.iter().map(|ty| format!("{}: {ty}, ", this.declare(ty.clone(), false))),
            );
            format!("move |{params}| -> {result} {{ {} }}", this.expr(result, depth))
        })
    }
}

/// Whether a value of the first type is, or has a part of, the second.
fn holds(whole: &Ty, part: &Ty) -> bool {
    whole == part
        || match whole {
            Ty::Array(inner, _) => holds(inner, part),
            Ty::Tuple(a, b) => holds(a, part) || holds(b, part),
            Ty::Pair => [Ty::U32, Ty::Int("i16")].contains(part),
            _ => false,
        }
}
