//! What holds on every path from the start of a loop's turn to the start of the next.

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::{Inst, Label, Op, Operand, Value, holds};

/// A loop's own test comes early, so later branches need not be remembered.
const MAX_BRANCHES: usize = 8;

/// What the watched operations have done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    None,
    /// The last one stored this.
    Store(Operand),
    Unknown,
}

pub(super) struct Turn {
    /// Conditions, and the way that each went.
    pub branches: Branches,
    pub change: Change,
    /// The loads that no watched operation precedes in their turn.
    pub early_loads: HashSet<Value>,
}

type Branches = SmallVec<[(Operand, bool); MAX_BRANCHES]>;

impl Turn {
    /// `None` if there is never a second turn.
    pub fn of(label: Label, body: &[Inst], watches: &dyn Fn(&Op) -> bool) -> Option<Self> {
        let mut walk = Walk { watches, exits: HashMap::new(), early_loads: HashSet::new() };
        let end = walk.region(body, Path { branches: Branches::new(), change: Change::None });
        let Path { branches, change } = join(end, walk.exits.remove(&Op::Continue(label)))?;
        Some(Self { branches, change, early_loads: walk.early_loads })
    }
}

#[derive(Clone)]
struct Path {
    branches: Branches,
    change: Change,
}

fn join(a: Option<Path>, b: Option<Path>) -> Option<Path> {
    match (a, b) {
        (Some(mut a), Some(b)) => {
            a.branches.retain(|branch| b.branches.contains(branch));
            a.change = if a.change == b.change { a.change } else { Change::Unknown };
            Some(a)
        }
        (a, b) => a.or(b),
    }
}

struct Walk<'a> {
    watches: &'a dyn Fn(&Op) -> bool,
    /// What holds on the paths that take each exit.
    exits: HashMap<Op, Path>,
    early_loads: HashSet<Value>,
}

impl Walk<'_> {
    /// What holds at the end of a region, if that is reached.
    fn region(&mut self, region: &[Inst], mut path: Path) -> Option<Path> {
        for inst in region {
            match &inst.op {
                Op::If { then, otherwise } => {
                    let [a, b] = [(then, true), (otherwise, false)].map(|(arm, taken)| {
                        let mut path = path.clone();
                        if path.branches.len() < MAX_BRANCHES {
                            path.branches.push((inst.args[0], taken));
                        }
                        self.region(arm, path)
                    });
                    path = join(a, b)?;
                }
                Op::Block(label, body) => {
                    let end = self.region(body, path);
                    path = join(end, self.exits.remove(&Op::Break(*label)))?;
                }
                Op::Loop(label, body) => {
                    if holds(body, self.watches) {
                        path.change = Change::Unknown;
                    }
                    self.region(body, path);
                    path = self.exits.remove(&Op::Break(*label))?;
                }
                Op::Check(_) if inst.args[0] == false.into() => return None,
                exit if exit.is_exit() => {
                    let joined = join(Some(path), self.exits.remove(exit))?;
                    self.exits.insert(exit.clone(), joined);
                    return None;
                }
                Op::Load(_) if path.change == Change::None => {
                    self.early_loads.extend(&inst.results);
                }
                op @ Op::Store(_) if (self.watches)(op) => {
                    path.change = Change::Store(inst.args[1])
                }
                op if (self.watches)(op) => path.change = Change::Unknown,
                _ => {}
            }
        }
        Some(path)
    }
}
