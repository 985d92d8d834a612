//! Barriers, fences and exchanges within a plane.

use cubecl_ir::{Binary, Constant, DType, Inst, Plane, Sync};

use super::Generator;
use super::expr::Expr;

impl Generator<'_> {
    pub(super) fn sync(&mut self, inst: &Inst, scope: Sync) {
        let call = match scope {
            Sync::Plane => "__syncwarp(plane_mask());",
            Sync::Cube | Sync::Storage => "__syncthreads();",
            Sync::Fence => "fence();",
        };
        self.line(inst, call);
    }

    pub(super) fn plane(&mut self, inst: &Inst, op: Plane) {
        let (x, ty) = (self.operand(inst.args[0]), self.kernel.type_of(inst.args[0]));
        let mask = || Expr::atom("plane_mask()");
        let shuffle =
            |function: &str, x| Expr::call(function, [mask(), x, self.operand(inst.args[1])]);
        let value = match op {
            Plane::Ballot => Expr::call("__ballot_sync", [mask(), x]),
            Plane::Reduce(Binary::And) => Expr::call("__all_sync", [mask(), x]),
            Plane::Reduce(Binary::Or) => Expr::call("__any_sync", [mask(), x]),
            Plane::Reduce(combine)
            | Plane::InclusiveScan(combine)
            | Plane::ExclusiveScan(combine) => combination(op, combine, ty, x),
            Plane::Shuffle => shuffle("__shfl_sync", x),
            Plane::ShuffleXor => shuffle("__shfl_xor_sync", x),
            Plane::ShuffleUp => shuffle("__shfl_up_sync", x),
            Plane::ShuffleDown => shuffle("__shfl_down_sync", x),
        };
        self.bind(inst, inst.results[0], value);
        // A ballot's other words are for planes of more than 32 units.
        inst.results[1..].iter().for_each(|&word| self.alias(word, Constant::from(0).into()));
    }
}

fn combination(op: Plane, combine: Binary, ty: DType, x: Expr) -> Expr {
    let (name, wraps) = match combine {
        Binary::Add => ("Sum", true),
        Binary::Mul => ("Product", true),
        Binary::Min => ("Min", false),
        Binary::Max => ("Max", false),
        other => unreachable!("a plane does not combine by `{}`", other.name()),
    };
    let carrier = if wraps && ty.is_int() { ty.to_unsigned() } else { ty };
    let x = x.convert(ty, carrier);
    let result = match op {
        Plane::InclusiveScan(_) => x.apply(format_args!("plane_inclusive<{name}>")),
        Plane::ExclusiveScan(_) => {
            let identity = u64::from(combine == Binary::Mul).into();
            Expr::call(format_args!("plane_exclusive<{name}>"), [x, identity])
        }
        _ if carrier.is_int() && carrier.size() == 4 && combine != Binary::Mul => {
            Expr::call("plane_reduce_int", [Expr::atom(format!("{name}()")), x])
        }
        _ => x.apply(format_args!("plane_reduce<{name}>")),
    };
    result.convert(carrier, ty)
}
