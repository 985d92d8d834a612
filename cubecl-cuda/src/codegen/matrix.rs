//! The operations of the matrix units.

use cubecl_ir::{DType, Inst, Matrix, MemoryId, Operand, SharedOperand};

use super::Generator;
use super::expr::{Expr, list};
use super::ptx::Ptx;

/// The depth of one multiplication, and what PTX calls its sums and inputs.
fn types(input: DType) -> (usize, &'static str, &'static str) {
    let (sum, name) = match input {
        DType::I8 => ("s32", "s8"),
        DType::F32 => ("f32", "tf32"),
        narrow => ("f32", narrow.name()),
    };
    (32 / input.size(), sum, name)
}

/// The fields of a shared-memory descriptor, but for the address.
fn form(operand: SharedOperand, input: DType) -> u64 {
    let mode = u64::from((256 / operand.swizzle.span()).ilog2());
    let to_next_panel = operand.panel.map_or(16, |panel| u64::from(panel) * input.size() as u64);
    let to_next_rows = u64::from(operand.swizzle.period());
    mode << 62 | (to_next_rows >> 4) << 32 | (to_next_panel >> 4) << 16
}

impl Generator<'_> {
    pub(super) fn matrix(&mut self, inst: &Inst, op: Matrix) {
        let blocks = |name: &str, count: usize, transposed: bool| {
            let transposed = if transposed { ".trans" } else { "" };
            format!("{name}.sync.aligned.m8n8.x{count}{transposed}.shared.b16")
        };
        let mut ptx = Ptx::default();
        match op {
            Matrix::Multiply(input) => {
                let (results, (depth, sum, name)) = (self.results(inst, &mut ptx), types(input));
                let [a, b, c] = [0..4, 4..6, 6..10].map(|at| self.inputs(&mut ptx, &inst.args[at]));
                let shape = format!("m16n8k{depth}.row.col.{sum}.{name}.{name}.{sum}");
                let text =
                    format!("mma.sync.aligned.{shape} {{{results}}}, {{{a}}}, {{{b}}}, {{{c}}};");
                self.line(inst, ptx.unordered(text));
            }
            Matrix::Load { memory, transposed } => {
                let words = self.results(inst, &mut ptx);
                let row = ptx.input(DType::U32, self.shared_address(memory, inst.args[0], 16));
                let name = blocks("ldmatrix", inst.results.len(), transposed);
                self.line(inst, ptx.ordered(format_args!("{name} {{{words}}}, [{row}];")));
            }
            Matrix::Store { memory, transposed } => {
                let row = ptx.input(DType::U32, self.shared_address(memory, inst.args[0], 16));
                let words = self.inputs(&mut ptx, &inst.args[1..]);
                let name = blocks("stmatrix", inst.args.len() - 1, transposed);
                self.line(inst, ptx.ordered(format_args!("{name} [{row}], {{{words}}};")));
            }
            Matrix::Elect => self.bind(inst, inst.results[0], Expr::atom("elect()")),
            Matrix::Pin { is_invariant } => {
                let pin = if is_invariant { "pinned_copy" } else { "pinned_word" };
                self.bind(inst, inst.results[0], self.operand(inst.args[0]).apply(pin));
            }
            Matrix::WarpgroupFence => self.instruction(inst, "wgmma.fence.sync.aligned"),
            Matrix::WarpgroupMultiply { input, sums, a, b } => {
                self.warpgroup_multiply(inst, input, sums, a, b);
            }
            Matrix::WarpgroupCommit => self.instruction(inst, "wgmma.commit_group.sync.aligned"),
            Matrix::WarpgroupWait(pending) => {
                self.instruction(inst, format_args!("wgmma.wait_group.sync.aligned {pending}"));
            }
        }
    }

    /// Declares an instruction's results as one array, binds them, and lists their placeholders.
    fn results(&mut self, inst: &Inst, ptx: &mut Ptx) -> String {
        let (ty, name) = (self.kernel[inst.results[0]].ty, self.namer.name("fragment"));
        self.line(inst, format_args!("{ty} {name}[{}];", inst.results.len()));
        list(inst.results.iter().enumerate().map(|(index, &result)| {
            let element = Expr::atom(format!("{name}[{index}]"));
            self.alias(result, element.clone());
            ptx.output('=', ty, element)
        }))
    }

    /// Calls a function that is defined once for each form of the instruction, since that lists
    /// every sum.
    fn warpgroup_multiply(
        &mut self,
        inst: &Inst,
        input: DType,
        sums: MemoryId,
        a: Option<SharedOperand>,
        b: SharedOperand,
    ) {
        let (ty, len) = (self.kernel[sums].ty, self.kernel[sums].static_len().unwrap_or_default());
        let (mut ptx, (depth, sum, name)) = (Ptx::default(), types(input));
        let (.., right_name) = types(self.kernel[b.memory].ty);
        let results = list((0..len).map(|index| ptx.output('+', ty, format_args!("d[{index}]"))));
        let flag = ptx.input(DType::U32, "u32(accumulate)");
        let (parameters, left) = match a {
            Some(_) => ("u64 a", ptx.input(DType::U64, "a")),
            None => {
                let words = list((0..4).map(|word| ptx.input(DType::U32, format_args!("a{word}"))));
                ("u32 a0, u32 a1, u32 a2, u32 a3", format!("{{{words}}}"))
            }
        };
        let right = ptx.input(DType::U64, "b");
        let scales = if input.is_float() { ", 1, 1" } else { "" };
        let transposable = a.into_iter().chain([b]).filter(|_| input.size() == 2);
        let layouts = transposable.map(|x| if x.panel.is_some() { ", 1" } else { ", 0" });
        let statement = ptx.ordered(format_args!(
            "{{ .reg .pred p; setp.ne.u32 p, {flag}, 0; \
             wgmma.mma_async.sync.aligned.m64n{}k{depth}.{sum}.{name}.{right_name} \
             {{{results}}}, {left}, {right}, p{scales}{}; }}",
            2 * len,
            layouts.collect::<String>(),
        ));
        let definition = format!(
            "({ty} (&d)[{len}], bool accumulate, {parameters}, u64 b) {{\n    {statement}\n}}"
        );
        let function = match self.functions.iter().find(|(_, known)| *known == definition) {
            Some((function, _)) => function.clone(),
            None => {
                let function = self.namer.name("wgmma");
                self.functions.push((function.clone(), definition));
                function
            }
        };

        let mut args = vec![Expr::atom(&self.memories[sums.index()]), self.operand(inst.args[0])];
        match a {
            Some(a) => args.push(self.descriptor(a, inst.args[1], input)),
            None => args.extend(inst.args[1..5].iter().map(|&word| self.operand(word))),
        }
        args.push(self.descriptor(b, inst.args[inst.args.len() - 1], input));
        self.line(inst, format_args!("{};", Expr::call(function, args)));
    }

    fn descriptor(&self, operand: SharedOperand, index: Operand, input: DType) -> Expr {
        let memory = Expr::atom(&self.memories[operand.memory.index()]);
        let form = Expr::atom(format!("{:#x}", form(operand, input)));
        Expr::call("descriptor", [memory, self.operand(index), form])
    }
}
