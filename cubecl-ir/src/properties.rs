//! What passes need to know of each operation, declared once.

use crate::cmma::Cmma;
use crate::{
    Atomic, Barrier, Binary, Compare, Feature, Matrix, Op, Packed, Plane, Position, Schedule, Sync,
    Transfer, Unary,
};

/// One row of the table of operations.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    /// Its name in printed IR and in errors.
    pub name: &'static str,
    /// What it does besides giving results.
    pub effect: Effect,
    /// The units that must reach it together.
    pub team: Team,
    /// What a device needs for it, whatever its types are.
    pub feature: Option<Feature>,
}

/// What an operation does besides giving results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, and the results depend on the operands alone.
    Pure,
    /// It reads one memory.
    Load,
    /// It writes one memory.
    Store,
    /// It accesses memory that other units may access at the same time.
    Atomic,
    /// It works with other units, or waits for them.
    Collective,
    /// It starts, orders or awaits work that goes on beside the unit. Its memories are in use
    /// until some later instruction has waited.
    Asynchronous,
    /// It runs the regions in it.
    Nest,
    /// Control never reaches the next instruction.
    Exit,
    /// It may stop the unit with a panic.
    Check,
    /// It sends something to the host, or must stay where it is for another reason.
    Other,
}

/// A group of units. Each lies within the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Team {
    /// One unit.
    Unit,
    /// A plane.
    Plane,
    /// Four planes of 32 units.
    Warpgroup,
    /// A cube, or all cubes of a cluster.
    Cube,
}

const fn row(name: &'static str, effect: Effect) -> Properties {
    Properties { name, effect, team: Team::Unit, feature: None }
}

impl Properties {
    const fn by(self, team: Team) -> Self {
        Self { team, ..self }
    }

    const fn needs(self, feature: Feature) -> Self {
        Self { feature: Some(feature), ..self }
    }
}

impl Op {
    /// The operation's row of the table.
    #[inline]
    pub const fn properties(&self) -> Properties {
        use Effect::{Check, Collective, Exit, Load, Nest, Other, Pure, Store};
        match *self {
            Self::Param(_) => row("param", Pure),
            Self::Position(which) => position(which),
            Self::Unary(op) => row(op.name(), Pure),
            Self::Binary(op) => row(op.name(), Pure),
            Self::Compare(Compare::Eq) => row("eq", Pure),
            Self::Compare(Compare::Ne) => row("ne", Pure),
            Self::Compare(Compare::Lt) => row("lt", Pure),
            Self::Compare(Compare::Le) => row("le", Pure),
            Self::MulAdd => row("mul_add", Pure),
            Self::AddCarry => row("add_carry", Pure),
            Self::Select => row("select", Pure),
            Self::Cast(_) => row("cast", Pure),
            Self::RoundToOdd => row("round_to_odd", Pure),
            Self::Bitcast(_) => row("bitcast", Pure),
            Self::Packed(op) => row(packed(op), Pure).needs(Feature::Mma),
            Self::Load(_) => row("load", Load),
            Self::Store(_) => row("store", Store),
            Self::Discard(_) => row("discard", Store),
            Self::Atomic(op, _) => row(atomic(op), Effect::Atomic),
            Self::UniformLoad(_) => row("uniform_load", Collective).by(Team::Cube),
            Self::Sync(Sync::Plane) => {
                row("sync.plane", Collective).by(Team::Plane).needs(Feature::Planes)
            }
            Self::Sync(Sync::Cube) => row("sync.cube", Collective).by(Team::Cube),
            Self::Sync(Sync::Storage) => row("sync.storage", Collective).by(Team::Cube),
            Self::Sync(Sync::Fence) => row("sync.fence", Collective).needs(Feature::DeviceFence),
            Self::Plane(op) => row(plane(op), Collective).by(Team::Plane).needs(Feature::Planes),
            Self::Cmma(op) => row(cmma(op), Collective).by(Team::Plane).needs(Feature::Cmma),
            Self::Matrix(op) => matrix(op),
            Self::Transfer(op) => transfer(op),
            Self::Barrier(op, _) => barrier(op),
            Self::Schedule(op) => schedule(op),
            Self::If { .. } => row("if", Nest),
            Self::Block(..) => row("block", Nest),
            Self::Loop(..) => row("loop", Nest),
            Self::Break(_) => row("break", Exit),
            Self::Continue(_) => row("continue", Exit),
            Self::Return => row("return", Exit),
            Self::Check(_) => row("check", Check),
            Self::Print(_) => row("print", Other),
            Self::Panic(_) => row("panic", Other),
            Self::Abort => row("abort", Exit),
            Self::AnyPanic => row("any_panic", Effect::Atomic),
            Self::SideEffect => row("side_effect", Other),
        }
    }

    /// See [`Properties::effect`].
    #[inline]
    pub const fn effect(&self) -> Effect {
        self.properties().effect
    }

    /// See [`Properties::team`].
    #[inline]
    pub const fn team(&self) -> Team {
        self.properties().team
    }

    /// Whether the results depend on the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        self.effect() == Effect::Pure
    }

    /// Whether control never reaches the next instruction.
    pub fn is_exit(&self) -> bool {
        self.effect() == Effect::Exit
    }

    /// Whether it waits for every unit of the cube.
    pub fn is_barrier(&self) -> bool {
        self.team() == Team::Cube
    }

    /// Whether it writes or reads the report of panics and prints.
    pub const fn reports(&self) -> bool {
        matches!(self, Self::Check(_) | Self::Panic(_) | Self::Print(_) | Self::AnyPanic)
            || matches!(self, Self::Barrier(Barrier::WaitOrAbort { .. }, _))
    }

    /// Whether it can make one unit's writes visible to another.
    pub const fn orders_memory(&self) -> bool {
        use Schedule::{ClaimRegisters, ReleaseRegisters};
        matches!(self, Self::Sync(_) | Self::Barrier(..) | Self::Schedule(_))
            && !matches!(self, Self::Schedule(ReleaseRegisters(_) | ClaimRegisters(_)))
    }

    /// The operation's name, with that of the one by which it combines values.
    pub fn mnemonic(&self) -> String {
        match self {
            Self::Plane(
                Plane::Reduce(by) | Plane::InclusiveScan(by) | Plane::ExclusiveScan(by),
            ) => {
                format!("{}.{}", self.properties().name, by.name())
            }
            _ => self.properties().name.into(),
        }
    }
}

const fn position(which: Position) -> Properties {
    let name = match which {
        Position::Unit => "position.unit",
        Position::Cube(0) => "position.cube.0",
        Position::Cube(1) => "position.cube.1",
        Position::Cube(_) => "position.cube.2",
        Position::CubeCount(0) => "position.cube_count.0",
        Position::CubeCount(1) => "position.cube_count.1",
        Position::CubeCount(_) => "position.cube_count.2",
        Position::PlaneDim => {
            return row("position.plane_dim", Effect::Pure).needs(Feature::Planes);
        }
        Position::Plane => return row("position.plane", Effect::Pure).needs(Feature::Planes),
        Position::UnitInPlane => {
            return row("position.unit_in_plane", Effect::Pure).needs(Feature::Planes);
        }
    };
    row(name, Effect::Pure)
}

macro_rules! names {
    ($ty:ident: $($variant:ident $name:literal)*) => {
        impl $ty {
            /// Its name in printed IR.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

names! {
    Unary: Neg "neg" Not "not" Abs "abs" CountOnes "count_ones" LeadingZeros "leading_zeros"
    TrailingZeros "trailing_zeros" ReverseBits "reverse_bits" Floor "floor" Ceil "ceil" Trunc "trunc"
    Round "round" RoundTiesEven "round_ties_even" Sqrt "sqrt" InverseSqrt "inverse_sqrt" Cbrt "cbrt"
    Exp "exp" Exp2 "exp2" ExpM1 "exp_m1" Ln "ln" Log2 "log2" Log10 "log10" Ln1p "ln1p" Sin "sin"
    Cos "cos" Tan "tan" Asin "asin" Acos "acos" Atan "atan" Sinh "sinh" Cosh "cosh" Tanh "tanh"
    Asinh "asinh" Acosh "acosh" Atanh "atanh" Erf "erf" Erfc "erfc"
}

names! {
    Binary: Add "add" Sub "sub" Mul "mul" Div "div" Rem "rem" MulHigh "mul_high" Min "min" Max "max"
    And "and" Or "or" Xor "xor" Shl "shl" Shr "shr" Pow "pow" Atan2 "atan2" Hypot "hypot"
    Copysign "copysign"
}

const fn packed(op: Packed) -> &'static str {
    match op {
        Packed::MulAdd(_) => "packed.mul_add",
        Packed::Splat(_) => "packed.splat",
        Packed::Masked => "packed.masked",
        Packed::Widen(_) => "packed.widen",
        Packed::Narrow(_) => "packed.narrow",
    }
}

const fn atomic(op: Atomic) -> &'static str {
    match op {
        Atomic::Load => "atomic.load",
        Atomic::Store => "atomic.store",
        Atomic::CompareExchange => "atomic.compare_exchange",
        Atomic::Swap => "atomic.swap",
        Atomic::Add => "atomic.add",
        Atomic::Min => "atomic.min",
        Atomic::Max => "atomic.max",
        Atomic::And => "atomic.and",
        Atomic::Or => "atomic.or",
        Atomic::Xor => "atomic.xor",
    }
}

const fn plane(op: Plane) -> &'static str {
    match op {
        Plane::Reduce(_) => "plane.reduce",
        Plane::InclusiveScan(_) => "plane.inclusive_scan",
        Plane::ExclusiveScan(_) => "plane.exclusive_scan",
        Plane::Ballot => "plane.ballot",
        Plane::Shuffle => "plane.shuffle",
        Plane::ShuffleXor => "plane.shuffle_xor",
        Plane::ShuffleUp => "plane.shuffle_up",
        Plane::ShuffleDown => "plane.shuffle_down",
    }
}

const fn cmma(op: Cmma) -> &'static str {
    match op {
        Cmma::Fill(_) => "cmma.fill",
        Cmma::Load(_) => "cmma.load",
        Cmma::Store(_) => "cmma.store",
        Cmma::Execute(_) => "cmma.execute",
    }
}

const fn matrix(op: Matrix) -> Properties {
    const fn of_plane(name: &'static str, feature: Feature) -> Properties {
        row(name, Effect::Collective).by(Team::Plane).needs(feature)
    }
    const fn of_warpgroup(name: &'static str) -> Properties {
        row(name, Effect::Asynchronous).by(Team::Warpgroup).needs(Feature::Wgmma)
    }
    match op {
        Matrix::Multiply(_) => of_plane("matrix.multiply", Feature::Mma),
        Matrix::Load { .. } => of_plane("matrix.load", Feature::Mma),
        Matrix::Store { .. } => of_plane("matrix.store", Feature::StoreMatrix),
        Matrix::Elect => of_plane("matrix.elect", Feature::TensorMaps),
        Matrix::Pin { .. } => of_plane("matrix.pin", Feature::Wgmma),
        Matrix::WarpgroupFence => of_warpgroup("matrix.warpgroup_fence"),
        Matrix::WarpgroupMultiply { .. } => of_warpgroup("matrix.warpgroup_multiply"),
        Matrix::WarpgroupCommit => of_warpgroup("matrix.warpgroup_commit"),
        Matrix::WarpgroupWait(_) => of_warpgroup("matrix.warpgroup_wait"),
    }
}

const fn transfer(op: Transfer) -> Properties {
    use Feature::{AsyncCopy, TensorMaps};
    let (name, feature) = match op {
        Transfer::Copy { .. } => ("transfer.copy", AsyncCopy),
        Transfer::CommitCopies => ("transfer.commit_copies", AsyncCopy),
        Transfer::WaitCopies(_) => ("transfer.wait_copies", AsyncCopy),
        Transfer::LoadBox { .. } => ("transfer.load_box", TensorMaps),
        Transfer::StoreBox { .. } => ("transfer.store_box", TensorMaps),
        Transfer::CommitStores => ("transfer.commit_stores", TensorMaps),
        Transfer::WaitStores(_) => ("transfer.wait_stores", TensorMaps),
        Transfer::Prefetch(_) => ("transfer.prefetch", TensorMaps),
        Transfer::PrefetchBox(_) => ("transfer.prefetch_box", TensorMaps),
        Transfer::Fence => ("transfer.fence", TensorMaps),
    };
    row(name, Effect::Asynchronous).needs(feature)
}

const fn barrier(op: Barrier) -> Properties {
    let (name, feature) = match op {
        Barrier::Init => ("barrier.init", Feature::Barriers),
        Barrier::Arrive => ("barrier.arrive", Feature::Barriers),
        Barrier::ArriveExpecting => ("barrier.arrive_expecting", Feature::TensorMaps),
        Barrier::ArriveInCube => ("barrier.arrive_in_cube", Feature::Clusters),
        Barrier::Wait => ("barrier.wait", Feature::Barriers),
        Barrier::WaitOrAbort { .. } => ("barrier.wait_or_abort", Feature::Barriers),
    };
    row(name, Effect::Asynchronous).needs(feature)
}

const fn schedule(op: Schedule) -> Properties {
    use Feature::{Clusters, DependentLaunch, Wgmma};
    let (name, team, feature) = match op {
        Schedule::SyncCluster => ("sync_cluster", Team::Cube, Clusters),
        Schedule::WaitForPrevious => ("wait_for_previous", Team::Unit, DependentLaunch),
        Schedule::StartNext => ("start_next", Team::Unit, DependentLaunch),
        Schedule::ReleaseRegisters(_) => ("release_registers", Team::Warpgroup, Wgmma),
        Schedule::ClaimRegisters(_) => ("claim_registers", Team::Warpgroup, Wgmma),
    };
    row(name, Effect::Collective).by(team).needs(feature)
}
