//! How many cubes a launch has, and how many units each.

use core::num::NonZeroU32;

use cubecl_ir::{Feature, Settings};

use crate::memory::{Allocation, Region, Storage};
use crate::{AsSlice, DeviceInfo, Error, Result};

macro_rules! extents {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name {
            /// Along x.
            pub x: u32,
            /// Along y.
            pub y: u32,
            /// Along z.
            pub z: u32,
        }

        impl $name {
            /// One along each axis.
            pub const fn new_single() -> Self {
                Self::new_1d(1)
            }

            /// `x` in a row.
            pub const fn new_1d(x: u32) -> Self {
                Self::new_2d(x, 1)
            }

            /// `x` by `y`.
            pub const fn new_2d(x: u32, y: u32) -> Self {
                Self::new_3d(x, y, 1)
            }

            /// `x` by `y` by `z`.
            pub const fn new_3d(x: u32, y: u32, z: u32) -> Self {
                Self { x, y, z }
            }

            const fn to_array(self) -> [u32; 3] {
                [self.x, self.y, self.z]
            }
        }
    )*};
}

extents! {
    /// The number of cubes in a launch.
    CubeCount,
    /// The number of units in a cube.
    CubeDim,
}

/// The geometry of a launch. One with no cubes launches nothing.
///
/// ```
/// use cubecl::prelude::*;
///
/// #[cube(launch)]
/// fn number(table: &mut [u32]) {
///     table[(ABSOLUTE_POS_Y * 4 + ABSOLUTE_POS_X) as usize] = CUBE_POS_X;
/// }
///
/// # let client = cubecl::default_client()?;
/// let mut table = client.empty::<u32>(8)?;
/// number::launch(&client, Grid::covering([4, 2], CubeDim::new_2d(2, 2)), &mut table)?;
/// assert_eq!(client.download(&table)?, [0, 0, 1, 1, 0, 0, 1, 1]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    extent: Extent,
    /// `None` leaves the choice to the device.
    cube_dim: Option<CubeDim>,
    settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Extent {
    Units(usize),
    Cubes(usize),
    Persistent(usize),
    Exact(CubeCount),
    Covering([usize; 3]),
    /// The byte offset is `None` if the view did not hold three numbers.
    Indirect {
        storage_id: u64,
        offset: Option<u64>,
    },
}

/// A number of cubes, or the place on the device that holds it.
#[derive(Clone, Copy)]
pub(crate) enum Count<Place> {
    Direct([u32; 3]),
    Indirect(Place),
}

impl Count<Allocation> {
    pub fn borrowed(&self) -> Count<Region<'_>> {
        match self {
            Self::Direct(count) => Count::Direct(*count),
            Self::Indirect(place) => Count::Indirect(place.region()),
        }
    }
}

const DEFAULT_UNITS: u32 = 256;

impl Grid {
    const fn of(extent: Extent, cube_dim: Option<CubeDim>) -> Self {
        Self {
            extent,
            cube_dim,
            settings: Settings { cluster_size: 1, dependent_launch: false, resident_cubes: None },
        }
    }

    /// Exactly these cubes, of these units.
    pub const fn new(cube_count: CubeCount, cube_dim: CubeDim) -> Self {
        Self::of(Extent::Exact(cube_count), Some(cube_dim))
    }

    /// At least `units` units, however many, which `ABSOLUTE_POS` counts.
    ///
    /// A cube has 256 units, or as many as the device allows. Past the device's limit along x the
    /// cubes spread over y and z, so the kernel must test `ABSOLUTE_POS` against its own bound.
    pub const fn linear(units: usize) -> Self {
        Self::of(Extent::Units(units), None)
    }

    /// At least `cubes` cubes, however many, which `CUBE_POS` counts. As in [`Grid::linear`], there
    /// may be more than were asked for if they do not fit along x.
    pub const fn linear_cubes(cubes: usize, cube_dim: CubeDim) -> Self {
        Self::of(Extent::Cubes(cubes), Some(cube_dim))
    }

    /// The fewest cubes that have at least `units` units along x, y and z, as `[width, height]` for
    /// an image. `ABSOLUTE_POS_X` and its kin count them, and the kernel must test their bounds.
    pub fn covering<const N: usize>(units: [usize; N], cube_dim: CubeDim) -> Self {
        const { assert!(N <= 3, "a grid has at most three axes") };
        let units = [0, 1, 2].map(|axis| units.get(axis).copied().unwrap_or(1));
        Self::of(Extent::Covering(units), Some(cube_dim))
    }

    /// Cubes along x that share `tasks` tasks: cube `CUBE_POS` takes every `CUBE_COUNT`th.
    ///
    /// There are no more than the device runs at once, given the kernel's registers and shared
    /// memory, and no more than finish the tasks in as few rounds.
    pub const fn persistent(tasks: usize, cube_dim: CubeDim) -> Self {
        Self::of(Extent::Persistent(tasks), Some(cube_dim))
    }

    /// As many cubes along x, y and z as the three numbers in `cube_count` say when the launch's
    /// turn comes. The grid does not keep the buffer alive: launching after it is dropped fails.
    ///
    /// Only wgpu reads them on the device, and there a count past the device's limit is a kernel
    /// panic. Elsewhere the launch waits for them, and returns the error itself.
    pub fn indirect(cube_count: impl AsSlice<u32>, cube_dim: CubeDim) -> Self {
        let binding = cube_count.as_slice().binding();
        let extent = match binding.region("") {
            Ok(region) if binding.len() == 3 => {
                Extent::Indirect { storage_id: region.storage.id(), offset: Some(region.offset) }
            }
            _ => Extent::Indirect { storage_id: 0, offset: None },
        };
        Self::of(extent, Some(cube_dim))
    }

    /// The grid with this many units in a cube, along x. A linear grid keeps its number of units.
    #[must_use]
    pub const fn with_units_per_cube(self, units: u32) -> Self {
        self.with_cube_dim(CubeDim::new_1d(units))
    }

    /// The grid with another shape of cube. A linear or covering grid keeps its number of units.
    #[must_use]
    pub const fn with_cube_dim(self, cube_dim: CubeDim) -> Self {
        Self { cube_dim: Some(cube_dim), ..self }
    }

    /// The grid in clusters of 1 to 8 neighbours along x, which run at the same time. The size must
    /// divide the number of cubes along x. More than 1 needs [`Feature::Clusters`].
    #[must_use]
    pub const fn with_cluster_size(self, cluster_size: u32) -> Self {
        Self { settings: Settings { cluster_size, ..self.settings }, ..self }
    }

    /// Lets the kernel start while the previous launch on the stream still runs, up to its call of
    /// `wait_for_previous_launch`. Without [`Feature::DependentLaunch`] this changes nothing.
    #[must_use]
    pub const fn with_dependent_launch(self) -> Self {
        Self { settings: Settings { dependent_launch: true, ..self.settings }, ..self }
    }

    /// Has the compiler make room for this many cubes on each multiprocessor, by giving a unit fewer
    /// registers. That changes no result, and only CUDA heeds it. A [report](crate::KernelReport)
    /// says what came of it.
    #[must_use]
    pub const fn with_resident_cubes(self, cubes: u32) -> Self {
        Self {
            settings: Settings { resident_cubes: NonZeroU32::new(cubes), ..self.settings },
            ..self
        }
    }

    /// What a kernel for this grid is lowered with.
    #[doc(hidden)]
    #[inline]
    pub fn settings(self, info: &DeviceInfo) -> Result<Settings> {
        let Settings { cluster_size, dependent_launch, resident_cubes } = self.settings;
        if !(1..=Settings::MAX_CLUSTER_SIZE).contains(&cluster_size) {
            let message = format!("a cluster has 1 to 8 cubes, not {cluster_size}");
            return Err(Error::invalid_argument("grid", message));
        }
        let dependent_launch = dependent_launch && info.supports(Feature::DependentLaunch);
        Ok(Settings { cluster_size, dependent_launch, resident_cubes })
    }

    /// Fits a persistent grid to a kernel of which `resident` cubes run at once.
    #[inline]
    pub(crate) fn fit(self, count: &mut Count<Allocation>, resident: Option<u32>) {
        if let (Extent::Persistent(tasks), Count::Direct([x, ..]), Some(resident)) =
            (self.extent, count, resident)
        {
            let size = self.settings.cluster_size as usize;
            let (tasks, room) = (tasks.div_ceil(size), (resident as usize / size).max(1));
            *x = (tasks.div_ceil(tasks.div_ceil(room)) * size) as u32;
        }
    }

    /// The cubes and their dimensions on a device.
    #[inline]
    pub(crate) fn resolve(self, info: &DeviceInfo) -> Result<(Count<Allocation>, [u32; 3])> {
        let limit = info.limits.max_units_per_cube;
        let cube_dim =
            self.cube_dim.unwrap_or(CubeDim::new_1d(DEFAULT_UNITS.min(limit))).to_array();
        let units = cube_dim.iter().fold(1, |units: u64, &n| units.saturating_mul(n.into()));
        if units > limit.into() {
            return Err(Error::LimitExceeded {
                what: format!("the number of units in a cube of {cube_dim:?}"),
                requested: units,
                limit: limit.into(),
                remedy: "use smaller cubes, and more of them",
            });
        }
        let count = match self.extent {
            Extent::Units(1..) | Extent::Cubes(1..) | Extent::Persistent(1..) if units == 0 => {
                return Err(Error::invalid_argument("grid", "a linear grid's cubes need a unit"));
            }
            Extent::Covering(wanted) if wanted.contains(&0) => [0; 3],
            Extent::Covering(_) if units == 0 => {
                return Err(Error::invalid_argument("grid", "a covering grid's cubes need a unit"));
            }
            _ if units == 0 => [0; 3],
            Extent::Units(wanted) => spread((wanted as u64).div_ceil(units), units, info)?,
            Extent::Cubes(cubes) => spread(cubes as u64, 1, info)?,
            Extent::Persistent(tasks) => {
                let size = self.settings.cluster_size.max(1);
                let most = info.limits.max_cube_count[0] / size;
                [tasks.div_ceil(size as usize).min(most as usize) as u32 * size, 1, 1]
            }
            Extent::Exact(count) if count.to_array().contains(&0) => [0; 3],
            Extent::Exact(count) => check_cube_count(count.to_array().map(u64::from), info)?,
            Extent::Covering(wanted) => {
                let cubes = |axis: usize| (wanted[axis] as u64).div_ceil(cube_dim[axis].into());
                check_cube_count([0, 1, 2].map(cubes), info)?
            }
            Extent::Indirect { storage_id, offset } => {
                let refuse = |message| Error::invalid_argument("cube count", message);
                let offset = offset.ok_or_else(|| refuse("it must be three `u32`: x, y and z"))?;
                let storage =
                    Storage::from_id(storage_id).ok_or_else(|| refuse("it was dropped"))?;
                return Ok((Count::Indirect(Allocation { storage, offset, len: 12 }), cube_dim));
            }
        };
        Ok((Count::Direct(count), cube_dim))
    }
}

pub(crate) fn check_cube_count(count: [u64; 3], info: &DeviceInfo) -> Result<[u32; 3]> {
    let limits = info.limits.max_cube_count;
    match (0..3).find(|&axis| count[axis] > limits[axis].into()) {
        None => Ok(count.map(|cubes| cubes as u32)),
        Some(axis) => Err(Error::LimitExceeded {
            what: format!("the number of cubes along {}", ["x", "y", "z"][axis]),
            requested: count[axis],
            limit: limits[axis].into(),
            remedy: "use `Grid::linear`, which spreads cubes over all three axes",
        }),
    }
}

/// Lays out at least `cubes` cubes, with few to spare. Each takes `positions` values of a `usize`.
#[inline]
fn spread(cubes: u64, positions: u64, info: &DeviceInfo) -> Result<[u32; 3]> {
    // Both factors have 32 bits by then.
    if cubes <= info.limits.max_cube_count[0].into() && cubes * positions <= info.max_address() {
        return Ok([cubes as u32, 1, 1]);
    }
    spread_over_axes(cubes, positions, info)
}

#[cold]
fn spread_over_axes(cubes: u64, positions: u64, info: &DeviceInfo) -> Result<[u32; 3]> {
    let [max_x, max_y, max_z] = info.limits.max_cube_count.map(u64::from);
    let z = cubes.div_ceil(max_x * max_y).max(1);
    let y = cubes.div_ceil(z).div_ceil(max_x).max(1);
    let x = cubes.div_ceil(z).div_ceil(y);
    let total = u128::from(x * y) * u128::from(z) * u128::from(positions);
    let capacity = u128::from(max_x * max_y) * u128::from(max_z) * u128::from(positions);
    let limit = capacity.min(u128::from(info.max_address()) + 1);
    if total > limit {
        let clamp = |n: u128| u64::try_from(n).unwrap_or(u64::MAX);
        return Err(Error::LimitExceeded {
            what: "the number of positions in the grid".into(),
            requested: clamp(total),
            limit: clamp(limit),
            remedy: "give each unit more work, or launch several times",
        });
    }
    Ok([x as u32, y as u32, z as u32])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::BackendKind;

    #[test]
    fn linear_grids_cover_their_cubes_within_the_limits() {
        let mut info = DeviceInfo::new(BackendKind::Cpu, "test", "test");
        info.limits.max_cube_count = [7, 5, 3];
        for cubes in 0..=7 * 5 * 3 {
            let [x, y, z] = spread(cubes, 1, &info).unwrap();
            assert!(x <= 7 && y <= 5 && z <= 3 && u64::from(x * y * z) >= cubes, "{cubes}");
        }
        assert!(spread(7 * 5 * 3 + 1, 1, &info).is_err());
    }

    #[test]
    fn covering_grids_round_up_and_respect_the_limits() {
        let info = DeviceInfo::new(BackendKind::Cpu, "test", "test");
        let cubes = |grid: Grid| match grid.resolve(&info)?.0 {
            Count::Direct(cubes) => Result::<_>::Ok(cubes),
            Count::Indirect(_) => unreachable!(),
        };
        let dim = CubeDim::new_2d(16, 8);
        assert_eq!(cubes(Grid::covering([33, 8], dim)), Ok([3, 1, 1]));
        assert_eq!(cubes(Grid::covering([33, 8, 5], dim).with_units_per_cube(4)), Ok([9, 8, 5]));
        assert_eq!(cubes(Grid::covering([usize::MAX, 0], dim)), Ok([0; 3]));
        assert!(cubes(Grid::covering([1], CubeDim::new_1d(0))).is_err());
        let error = cubes(Grid::covering([1, usize::MAX], dim)).unwrap_err();
        assert!(error.to_string().contains("along y"), "{error}");
    }

    #[test]
    fn linear_grids_stay_within_the_address_type() {
        let info = DeviceInfo::new(BackendKind::Cpu, "test", "test");
        assert_eq!(spread(70_000, 256, &info), Ok([35_000, 2, 1]));
        let error = spread((1 << 24) + 1, 256, &info).unwrap_err();
        assert!(matches!(error, Error::LimitExceeded { limit: 0x1_0000_0000, .. }), "{error}");
        assert!(spread(u64::MAX, 1, &info).is_err());
    }
}
