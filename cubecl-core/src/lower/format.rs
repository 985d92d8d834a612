//! The messages of `panic!` and `println!`.

use cubecl_ir::{Compare, DType, Format, Message, Operand, Piece};

use super::merge::variant_keys;
use super::value::tag;
use super::{Flow, Int128, Kind, Lowerer, Stop, Value, shapes};
use crate::lower::syntax::{self, Expr, Variant};

/// A message and the scalars that it shows.
#[derive(Default)]
struct Draft {
    pieces: Vec<Piece>,
    args: Vec<Operand>,
    is_panic: bool,
}

impl Draft {
    fn text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.into())),
        }
    }

    fn argument(&mut self, operand: Operand) -> usize {
        self.args.push(operand);
        self.args.len() - 1
    }
}

impl Lowerer {
    pub(super) fn panic(
        &mut self,
        pieces: &'static [syntax::Piece],
        args: &'static [Expr],
    ) -> Flow {
        let draft = self.draft(pieces, args, true)?;
        self.ir.check(false.into(), draft.pieces, &draft.args);
        Err(Stop::Unreachable)
    }

    pub(super) fn print(
        &mut self,
        pieces: &'static [syntax::Piece],
        args: &'static [Expr],
    ) -> Flow {
        let draft = self.draft(pieces, args, false)?;
        self.ir.print(draft.pieces, &draft.args);
        Ok(Value::unit())
    }

    fn draft(
        &mut self,
        pieces: &'static [syntax::Piece],
        args: &'static [Expr],
        is_panic: bool,
    ) -> Flow<Draft> {
        let (args, mut draft) = (self.values(args)?, Draft { is_panic, ..Draft::default() });
        for piece in pieces {
            match *piece {
                syntax::Piece::Text(text) => draft.text(text),
                syntax::Piece::Argument(index, format) => {
                    let value = self.without_references(&args[index])?;
                    self.show(&mut draft, &value, format)?
                }
            }
        }
        if draft.args.len() > Message::MAX_ARGS {
            let (count, most) = (draft.args.len(), Message::MAX_ARGS);
            return self
                .refuse(format!("this message shows {count} numbers, and at most {most} fit"));
        }
        Ok(draft)
    }

    /// A value with what its references lead to in their place. A variant's are followed only if it
    /// is the actual one, as those of `None` may point anywhere.
    fn without_references(&mut self, value: &Value) -> Flow {
        let value = self.peel(value.clone())?;
        let all = |cx: &mut Self, parts: &[Value]| {
            parts.iter().map(|part| cx.without_references(part)).collect::<Flow<Vec<_>>>()
        };
        match value.kind() {
            _ if self.roots(&value).is_empty() => Ok(value),
            Some(&Kind::Enum(shape)) if shape.derives_debug => self.block(|cx, done| {
                let actual = cx.scalar(&value.parts()[0])?;
                for (key, fields) in variant_keys(&value).zip(&value.parts()[1..]) {
                    cx.block(|cx, other| {
                        let key = key as usize;
                        let is_actual = cx.ir.compare(Compare::Eq, actual, tag(shape, key).into());
                        cx.exit_unless(is_actual, other)?;
                        let fields = all(cx, fields.parts())?;
                        Err(Stop::Exit(done, Value::construct(shape, key, fields)))
                    })?;
                }
                Err(Stop::Unreachable)
            }),
            Some(Kind::Struct(shape)) if !shape.derives_debug && *shape != shapes::RANGE => {
                Ok(value)
            }
            Some(kind @ (Kind::Struct(_) | Kind::Array | Kind::Tuple)) => {
                Ok(Value::node(kind.clone(), all(self, value.parts())?))
            }
            _ => Ok(value),
        }
    }

    fn show(&mut self, draft: &mut Draft, value: &Value, format: Format) -> Flow<()> {
        let is_derived = |shape: &syntax::Shape| {
            shape.derives_debug && format.kind == Some('?') && !format.alternate
        };
        match value {
            Value::Scalar(Operand::Constant(constant)) => draft.text(&format.apply(*constant)),
            Value::Scalar(operand) => {
                let index = draft.argument(*operand);
                draft.pieces.push(Piece::Argument(index, format));
            }
            _ if let Some(x) = Int128::of(value) => {
                let high = self.ir.cast(x.high, if x.is_signed { DType::I64 } else { DType::U64 });
                if let (Some(low), Some(high)) = (x.low.constant(), high.constant()) {
                    draft.text(&format.apply_to_halves(low, high));
                } else {
                    let [index, _] = [x.low, high].map(|half| draft.argument(half));
                    draft.pieces.push(Piece::Int128(index, format));
                }
            }
            Value::Node(Kind::Broadcast, lane) => self.show(draft, &lane[0], format)?,
            Value::Node(Kind::Array | Kind::Line, parts) => {
                self.list(draft, ["[", "]"], &[], parts, format)?
            }
            Value::Node(Kind::Tuple, parts) => {
                self.list(
                    draft,
                    ["(", if parts.len() == 1 { ",)" } else { ")" }],
                    &[],
                    parts,
                    format,
                )?;
            }
            Value::Node(Kind::Struct(shape), parts) if *shape == shapes::RANGE => {
                self.show(draft, &parts[0], format)?;
                draft.text("..");
                self.show(draft, &parts[1], format)?;
            }
            Value::Node(Kind::Struct(shape), parts) if is_derived(shape) => {
                let mut variant = Variant { ..shape.variants[0] };
                // glam's vectors show as tuple structs, although their fields have names.
                if shape.is_tuple_struct && !parts.is_empty() {
                    variant.fields = &["0"];
                }
                self.show_variant(draft, &variant, parts, format)?;
            }
            Value::Node(Kind::Enum(shape), parts) if is_derived(shape) => {
                let (actual, outer) = (self.scalar(&parts[0])?, std::mem::take(&mut draft.pieces));
                let mut cases = Vec::new();
                for (key, fields) in variant_keys(value).zip(&parts[1..]) {
                    self.show_variant(
                        draft,
                        &shape.variants[key as usize],
                        fields.parts(),
                        format,
                    )?;
                    cases.push((tag(shape, key as usize), std::mem::take(&mut draft.pieces)));
                }
                draft.pieces = outer;
                let index = draft.argument(actual);
                draft.pieces.push(Piece::Choice(index, cases));
            }
            Value::Host(host) if host.value.is::<&str>() || host.value.is::<String>() => {
                let any = &host.value;
                let owned = any.downcast_ref::<String>().map(String::as_str);
                let text = owned.or(any.downcast_ref::<&str>().copied()).unwrap_or_default();
                match format.kind {
                    Some('?') => draft.text(&format!("{text:?}")),
                    _ => draft.text(&format.pad(text, '<')),
                }
            }
            // What a failed `assert_eq!` or `unwrap` cannot show must not keep it from compiling.
            _ if draft.is_panic && format.kind == Some('?') && !format.alternate => draft.text("_"),
            _ => {
                return self.refuse(
                    "a kernel can show numbers and text with `{}`, and types that derive `Debug` \
                     with `{:?}`; format other comptime values inside `comptime!`",
                );
            }
        }
        Ok(())
    }

    fn show_variant(
        &mut self,
        draft: &mut Draft,
        variant: &Variant,
        fields: &[Value],
        format: Format,
    ) -> Flow<()> {
        draft.text(variant.name);
        match variant.fields {
            [] => Ok(()),
            ["0", ..] => self.list(draft, ["(", ")"], &[], fields, format),
            names => self.list(draft, [" { ", " }"], names, fields, format),
        }
    }

    fn list(
        &mut self,
        draft: &mut Draft,
        [open, close]: [&str; 2],
        names: &[&str],
        parts: &[Value],
        format: Format,
    ) -> Flow<()> {
        draft.text(open);
        for (index, part) in parts.iter().enumerate() {
            draft.text(if index == 0 { "" } else { ", " });
            if let Some(name) = names.get(index) {
                draft.text(&format!("{name}: "));
            }
            self.show(draft, part, format)?;
        }
        draft.text(close);
        Ok(())
    }
}
