//! What a device can do beyond the core language.

use core::fmt;

/// An optional ability of a device. A kernel that needs a missing one is refused at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// The `plane_*` functions, `sync_plane` and the plane positions.
    Planes,
    /// `i64` and `u64`.
    Int64,
    /// `f64` arithmetic.
    Float64,
    /// Transcendental functions of `f64`.
    Float64Math,
    /// `Atomic<i64>` and `Atomic<u64>`.
    AtomicInt64,
    /// `fence`, by which one cube hands data to another within a launch.
    DeviceFence,
    /// A cube may wait in a loop for one that started earlier.
    ForwardProgress,
    /// A plane multiplies fragments of matrices, which it loads from shared memory together
    /// (`mma.sync` and `ldmatrix`; from sm_80).
    Mma,
    /// A plane stores fragments together (`stmatrix`; from sm_90).
    StoreMatrix,
    /// A unit copies lines into shared memory without waiting (`cp.async`; from sm_80).
    AsyncCopy,
    /// Barriers in shared memory, where arriving and waiting are apart (`mbarrier`; from sm_80).
    Barriers,
    /// Whole tiles are copied between tensors and shared memory (TMA; from sm_90).
    TensorMaps,
    /// Cubes run in clusters that share tile loads and reach each other's barriers (from sm_90).
    Clusters,
    /// Four planes multiply tiles in shared memory without waiting, and can trade registers with
    /// the others (`wgmma` and `setmaxnreg`; sm_90 only).
    Wgmma,
    /// A launch can start before the previous one has ended (from sm_90).
    DependentLaunch,
    /// The cooperative matrices of `cmma`, in the shapes that `DeviceInfo::cmma` lists.
    Cmma,
}

impl Feature {
    /// Every feature.
    pub const ALL: &[Self] = &[
        Self::Planes,
        Self::Int64,
        Self::Float64,
        Self::Float64Math,
        Self::AtomicInt64,
        Self::DeviceFence,
        Self::ForwardProgress,
        Self::Mma,
        Self::StoreMatrix,
        Self::AsyncCopy,
        Self::Barriers,
        Self::TensorMaps,
        Self::Clusters,
        Self::Wgmma,
        Self::DependentLaunch,
        Self::Cmma,
    ];
}

/// A set of [`Feature`]s.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Features(u64);

impl Features {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether the set has a feature.
    pub const fn contains(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    /// The set with one more feature.
    #[must_use]
    pub const fn with(self, feature: Feature) -> Self {
        Self(self.0 | 1 << feature as u32)
    }

    /// The set without a feature.
    #[must_use]
    pub const fn without(self, feature: Feature) -> Self {
        Self(self.0 & !(1 << feature as u32))
    }

    /// The features in the set.
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.contains(feature))
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
