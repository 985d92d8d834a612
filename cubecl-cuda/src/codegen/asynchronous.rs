//! Asynchronous copies, their barriers, and the scheduling of cubes.

use cubecl_ir::{Barrier, DType, Inst, MemoryId, Operand, Schedule, Transfer};

use super::Generator;
use super::expr::{Expr, list};
use super::ptx::Ptx;

impl Generator<'_> {
    pub(super) fn transfer(&mut self, inst: &Inst, op: Transfer) {
        let (mut ptx, args) = (Ptx::default(), &inst.args);
        let size = |id: MemoryId| self.kernel[id].ty.size();
        match op {
            Transfer::Copy { from, to, len } => {
                let bytes = len as usize * size(to);
                let offset = self.operand(args[1]).infix("*", u64::from(len).into());
                let operands = [
                    self.shared_address(to, args[0], bytes),
                    Expr::atom(&self.memories[from.index()]).infix("+", offset),
                    self.operand(args[2]).infix("*", (size(to) as u64).into()),
                ];
                self.line(inst, format_args!("copy_async<{bytes}>({});", list(operands)));
            }
            Transfer::CommitCopies => self.instruction(inst, "cp.async.commit_group"),
            Transfer::WaitCopies(pending) => {
                self.instruction(inst, format_args!("cp.async.wait_group {pending}"));
            }
            Transfer::LoadBox { map, to, barriers, multicast } => {
                let to = ptx.input(DType::U32, self.shared_address(to, args[0], size(to)));
                let barrier = ptx.input(DType::U32, self.shared_address(barriers, args[1], 8));
                let (name, from) = self.boxed(&mut ptx, map, &args[2..]);
                let rest = "global.mbarrier::complete_tx::bytes";
                let operands = format!("[{to}], {from}, [{barrier}]");
                let text = match multicast {
                    0 => format!("{name}.\" OWN_SHARED \".{rest} {operands};"),
                    ranks => {
                        format!(
                            "{name}.shared::cluster.{rest}.multicast::cluster {operands}, {ranks};"
                        )
                    }
                };
                self.line(inst, ptx.ordered(text));
            }
            Transfer::StoreBox { map, from } => {
                let from = ptx.input(DType::U32, self.shared_address(from, args[0], size(from)));
                let (name, to) = self.boxed(&mut ptx, map, &args[1..]);
                let text = format!("{name}.global.shared::cta.bulk_group {to}, [{from}];");
                self.line(inst, ptx.ordered(text));
            }
            Transfer::CommitStores => self.instruction(inst, "cp.async.bulk.commit_group"),
            Transfer::WaitStores(pending) => {
                self.instruction(inst, format_args!("cp.async.bulk.wait_group.read {pending}"));
            }
            Transfer::Prefetch(map) => {
                let map = self.tensor_map(&mut ptx, map);
                self.line(inst, ptx.unordered(format_args!("prefetch.tensormap [{map}];")));
            }
            Transfer::PrefetchBox(map) => {
                let (name, from) = self.boxed(&mut ptx, map, args);
                let name = name.replace("bulk", "bulk.prefetch");
                self.line(inst, ptx.unordered(format_args!("{name}.L2.global {from};")));
            }
            Transfer::Fence => self.instruction(inst, "fence.proxy.async.shared::cta"),
        }
    }

    fn tensor_map(&self, ptx: &mut Ptx, map: u32) -> String {
        ptx.input(DType::U64, format_args!("&{}", self.tensor_maps[map as usize]))
    }

    /// The start of the instruction that copies a box, and its operand for the tensor.
    fn boxed(&self, ptx: &mut Ptx, map: u32, at: &[Operand]) -> (String, String) {
        let innermost_first: Vec<_> = at.iter().rev().copied().collect();
        let (map, coordinates) = (self.tensor_map(ptx, map), self.inputs(ptx, &innermost_first));
        (format!("cp.async.bulk.tensor.{}d", at.len()), format!("[{map}, {{{coordinates}}}]"))
    }

    pub(super) fn barrier(&mut self, inst: &Inst, op: Barrier, id: MemoryId) {
        let mut args = vec![self.shared_address(id, inst.args[0], 8)];
        args.extend(inst.args[1..].iter().map(|&arg| self.operand(arg)));
        let function = match op {
            Barrier::Init => "barrier_init",
            Barrier::Arrive => "barrier_arrive",
            Barrier::ArriveExpecting => "barrier_arrive_expecting",
            Barrier::ArriveInCube => "barrier_arrive_in_cube",
            Barrier::WaitOrAbort { drains } => {
                args.push(Expr::atom("report"));
                if drains { "barrier_wait_or_stop<true>" } else { "barrier_wait_or_stop" }
            }
            Barrier::Wait => "barrier_wait",
        };
        self.line(inst, format_args!("{};", Expr::call(function, args)));
    }

    pub(super) fn schedule(&mut self, inst: &Inst, op: Schedule) {
        let text = match op {
            Schedule::SyncCluster => return self.line(inst, "sync_cluster();"),
            Schedule::WaitForPrevious => "griddepcontrol.wait".into(),
            Schedule::StartNext => "griddepcontrol.launch_dependents".into(),
            Schedule::ReleaseRegisters(count) => format!("setmaxnreg.dec.sync.aligned.u32 {count}"),
            Schedule::ClaimRegisters(count) => format!("setmaxnreg.inc.sync.aligned.u32 {count}"),
        };
        self.instruction(inst, text);
    }
}
