//! Random chains of iterators. Each is short, and borrows no variable.

use crate::Generator;
use crate::types::Ty;

pub struct Chain {
    pub text: String,
    pub item: Ty,
    /// Whether it is double-ended and knows its length.
    pub is_exact: bool,
}

impl Generator {
    pub fn source(&mut self, depth: usize) -> Chain {
        let (text, item) = match self.below(6) {
            5 => (format!("steps({})", self.input()), Ty::U32),
            0 => (format!("xs[{}..].iter().copied()", self.index(9, depth)), Ty::U32),
            1 => {
                let (item, len) = (self.ty(1), 1 + self.below(4));
                (
                    format!(
                        "{}.into_iter()",
                        self.expr(&Ty::Array(item.clone().into(), len), depth)
                    ),
                    item,
                )
            }
            2 => (
                format!(
                    "xs.{}(3).map(|part| part[part.len() - 1])",
                    self.word("chunks chunks_exact windows")
                ),
                Ty::U32,
            ),
            _ => {
                let item = Ty::Int(self.word("u8 i8 u16 i16"));
                let (start, limits, end) =
                    (self.expr(&item, depth), self.word(".. ..="), self.expr(&item, depth));
                (format!("({start} % 3{limits}{end} % 7)"), item)
            }
        };
        Chain { text, item, is_exact: true }
    }

    pub fn chain(&mut self, depth: usize) -> Chain {
        let (source, count) = (self.source(depth.min(1)), self.below(4));
        self.adapted(source, count, depth)
    }

    /// A chain with `count` more adaptors.
    pub fn adapted(&mut self, chain: Chain, count: usize, depth: usize) -> Chain {
        let Chain { mut text, mut item, mut is_exact } = chain;
        for _ in 0..count {
            text += &match self.below(12) {
                0 if is_exact => ".rev()".into(),
                1 => format!(".{}({})", self.word("skip take"), self.index(5, depth)),
                2 => format!(".step_by(1 + {})", self.index(3, depth)),
                3 => {
                    item = Ty::Tuple(Ty::U32.into(), item.into());
                    ".enumerate().map(|(i, x)| (i as u32, x))".into()
                }
                4 => {
                    let other = self.source(0);
                    item = Ty::Tuple(item.into(), other.item.into());
                    format!(".zip({})", other.text)
                }
                5 => {
                    is_exact = false;
                    let (method, test) = (
                        self.word("filter take_while skip_while"),
                        self.closure(&[item.clone()], &Ty::Bool, depth),
                    );
                    format!(".{method}({{ let test = {test}; move |&x| test(x) }})")
                }
                6 => {
                    is_exact = false;
                    format!(".chain({})", self.expr(&Ty::Option(item.clone().into()), depth.min(1)))
                }
                7 | 8 => {
                    is_exact = false;
                    let from = std::mem::replace(&mut item, self.ty(0));
                    let function = self.closure(&[from], &Ty::Option(item.clone().into()), depth);
                    match self.word("filter_map map_while flat_map flatten") {
                        "flatten" => format!(".map({function}).flatten()"),
                        method => format!(".{method}({function})"),
                    }
                }
                9 => {
                    is_exact = false;
                    ".peekable()".into()
                }
                _ => {
                    let from = std::mem::replace(&mut item, self.ty(0));
                    format!(".map({})", self.closure(&[from], &item, depth))
                }
            };
        }
        Chain { text, item, is_exact }
    }

    /// A chain that ends in a value of this type.
    pub fn consumer(&mut self, ty: &Ty, depth: usize) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        let Chain { text, item, .. } = self.chain(depth);
        let item = [item];
        Some(match ty {
            Ty::Bool => {
                format!("{text}.{}({})", self.word("any all"), self.closure(&item, ty, depth))
            }
            Ty::Int(name) if self.one_in(4) => format!("({text}.count() as {name})"),
            Ty::Int(name) if self.one_in(2) => {
                format!(
                    "{text}.map({}).{}::<{name}>()",
                    self.closure(&item, ty, depth),
                    self.word("sum product")
                )
            }
            Ty::Option(inner) if matches!(**inner, Ty::Int(_)) && self.one_in(2) => {
                format!(
                    "{text}.map({}).{}()",
                    self.closure(&item, inner, depth),
                    self.word("min max last next")
                )
            }
            Ty::Option(_) => format!("{text}.find_map({})", self.closure(&item, ty, depth)),
            _ => format!(
                "{text}.fold({}, {})",
                self.expr(ty, depth),
                self.closure(&[ty.clone(), item[0].clone()], ty, depth)
            ),
        })
    }
}
