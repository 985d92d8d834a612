use super::*;
use crate::*;

struct Plain;

impl Syntax for Plain {}

const VARIABLE: MemoryId = MemoryId(0);
const SHARED: MemoryId = MemoryId(1);

fn kernel(body: Region) -> Kernel {
    let memory = |space| Memory { name: "m".into(), ty: DType::U32, space, atomic: false };
    let mut kernel = Kernel {
        name: "test".into(),
        cube_dim: [1; 3],
        address: DType::U32,
        params: vec![],
        memories: vec![
            memory(Space::Local { len: 1, uninit: false }),
            memory(Space::Shared { len: 4, align: 16 }),
        ],
        tensor_maps: vec![],
        settings: Settings::default(),
        values: vec![ValueInfo { ty: DType::U32, name: None }; 2],
        messages: vec![],
        labels: 2,
        finite_loops: Vec::new(),
        body,
    };
    kernel.number_instructions();
    kernel
}

fn effect(op: Op) -> Inst {
    Inst::new(op, &[], Location::default())
}

fn define(result: u32, op: Op, arg: impl Into<Operand>) -> Inst {
    Inst {
        results: [Value(result)][..].into(),
        ..Inst::new(op, &[arg.into()], Location::default())
    }
}

fn store(memory: MemoryId, value: impl Into<Operand>) -> Inst {
    Inst::new(Op::Store(memory), &[0.into(), value.into()], Location::default())
}

fn inlined(body: Region) -> [bool; 2] {
    let kernel = kernel(body);
    let outline = Outline::new(&kernel, &Plain);
    [0, 1].map(|value| outline.inline(Value(value)).is_some())
}

#[test]
fn names_are_distinct_identifiers() {
    let mut namer = Namer::new(|word| word == "int");
    let names = ["x", "x_2", "x", "int", "r#int", "__é*/", "p.0", "3d", ""].map(|h| namer.name(h));
    assert_eq!(names, ["x", "x_2", "x_3", "int_2", "int_3", "v", "p_0", "v3d", "v_2"]);
}

#[test]
fn a_load_stays_ahead_of_what_may_change_it() {
    for (memory, between, moves) in [
        (VARIABLE, store(VARIABLE, 1), false),
        (VARIABLE, effect(Op::Sync(Sync::Cube)), true),
        (SHARED, effect(Op::Sync(Sync::Cube)), false),
        (SHARED, store(VARIABLE, 1), true),
    ] {
        let not = define(1, Op::Unary(Unary::Not), Value(0));
        let body = vec![define(0, Op::Load(memory), 0), not, between, store(SHARED, Value(1))];
        assert_eq!(inlined(body), [moves, true]);
    }
}

#[test]
fn a_variable_is_not_reread_in_a_loop_that_writes_it() {
    let turn = vec![store(SHARED, Value(0)), store(VARIABLE, 1)];
    let load = define(0, Op::Load(VARIABLE), 0);
    assert!(inlined(vec![load.clone(), effect(Op::Block(Label(0), turn.clone()))])[0]);
    assert!(!inlined(vec![load, effect(Op::Loop(Label(0), turn))])[0]);
}

#[test]
fn a_variable_is_declared_where_all_its_accesses_see_it() {
    let block = effect(Op::Block(Label(0), vec![store(VARIABLE, 1)]));
    let inside = kernel(vec![block.clone()]);
    assert!(!Outline::new(&inside, &Plain).is_declared_at_top(VARIABLE));
    let outside = kernel(vec![block, define(0, Op::Load(VARIABLE), 0)]);
    assert!(Outline::new(&outside, &Plain).is_declared_at_top(VARIABLE));
}

#[test]
fn only_exits_past_the_innermost_loop_need_labels() {
    let inner = effect(Op::Loop(Label(1), vec![effect(Op::Continue(Label(0)))]));
    let outer = effect(Op::Loop(Label(0), vec![inner, effect(Op::Break(Label(0)))]));
    let exits = Exits::new(&kernel(vec![outer]));
    assert!(exits.has_far_continue(Label(0)) && !exits.has_far_break(Label(0)));
}
