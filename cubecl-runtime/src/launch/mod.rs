//! What the code that `#[cube(launch)]` generates calls.
//!
//! Whoever lowers a kernel answers for its memory safety, by emitting bounds checks or by being
//! `unsafe` to call. That is why the `cubecl` crate does not export this module.

mod binding;
pub(crate) mod builtin;
mod identity;
mod spoiled;

use core::any::TypeId;
use core::hash::{Hash, Hasher};

use cubecl_ir::Kernel;
use smallvec::SmallVec;

pub use binding::Binding;
pub(crate) use binding::{ViewError, resolve};
pub use identity::Comparable;
use identity::Identity;

use crate::backend::Cubes;
use crate::grid::{Count, check_cube_count};
use crate::kernels::{Key, Loaded};
use crate::memory::Region;
use crate::queue::{Mode, State};
use crate::recording::Command;
pub use crate::recording::{Counter, Reading};
use crate::{ComputeClient, DeviceInfo, Error, Grid, Result, element, timing};

/// Builds a kernel for a device and a cube's dimensions.
pub type Lower<'a> = dyn Fn(&DeviceInfo, [u32; 3]) -> Result<Kernel> + 'a;

/// The most buffers that a launch holds without allocating.
const INLINE_BUFFERS: usize = 12;

/// Collects the arguments of one launch. The first error is kept until [`Launch::submit`].
pub struct Launch<'a> {
    client: &'a ComputeClient,
    grid: Grid,
    kernel: TypeId,
    name: &'a str,
    identity: Identity,
    compared: SmallVec<[&'a dyn Comparable; 8]>,
    scalars: SmallVec<[u64; 64]>,
    /// The scalars that come from counters: where their two words are, and their reading.
    readings: SmallVec<[(usize, Reading); 2]>,
    buffers: SmallVec<[Argument<'a>; INLINE_BUFFERS]>,
    names: SmallVec<[&'a str; INLINE_BUFFERS]>,
    error: Option<Error>,
}

/// A buffer argument.
pub(crate) type Argument<'a> = (Region<'a>, Mode);

impl<'a> Launch<'a> {
    /// Starts a launch of the kernel that `kernel` stands for.
    #[inline]
    pub fn new(client: &'a ComputeClient, grid: Grid, kernel: TypeId, name: &'a str) -> Self {
        Self {
            client,
            grid,
            kernel,
            name,
            identity: Identity::default(),
            compared: SmallVec::new(),
            scalars: SmallVec::new(),
            readings: SmallVec::new(),
            buffers: SmallVec::new(),
            names: SmallVec::new(),
            error: None,
        }
    }

    /// The device that the launch is for.
    #[inline]
    pub fn info(&self) -> &'a DeviceInfo {
        self.client.info()
    }

    /// Takes whatever else the lowered kernel depends on, beside its type, the device and the
    /// cube's dimensions. It is compared exactly.
    #[inline]
    pub fn identity(&mut self) -> &mut (impl Hasher + use<>) {
        &mut self.identity
    }

    /// Adds a value to the identity, after the number of its words. A user's `Hash` may give any
    /// number, and they must not be taken for what follows.
    #[inline]
    pub fn identify_delimited(&mut self, value: &impl Hash) {
        let start = self.identity.0.len();
        self.identity.0.push(0);
        value.hash(&mut self.identity);
        self.identity.0[start] = (self.identity.0.len() - start) as u64;
    }

    /// Takes a value that the lowered kernel depends on, and that is told from others by `==`.
    #[inline]
    pub fn compare(&mut self, value: &'a dyn Comparable) {
        self.compared.push(value);
    }

    /// Passes the next two scalar parameters: the low and the high `u32` of a counter's reading.
    pub fn reading(&mut self, name: &str, reading: Reading) {
        if let Err(message) = reading.check(self.client) {
            self.fail(Error::invalid_argument(name, message));
        }
        self.readings.push((self.scalars.len(), reading));
        self.scalars.extend(words(reading.get().unwrap_or(0)));
    }

    /// Passes the next scalar parameter.
    #[inline]
    pub fn scalar(&mut self, bits: u64) {
        self.scalars.push(bits);
    }

    /// Passes the next scalar parameter, a `usize`, and fails if the device's is too narrow for it.
    #[inline]
    pub fn address(&mut self, name: &str, value: usize) {
        if value as u64 > self.info().max_address() {
            let bits = self.info().address.bits();
            let message = format!("{value} does not fit the device's {bits}-bit `usize`");
            self.fail(Error::invalid_argument(name, message));
        }
        self.scalar(value as u64);
    }

    /// Passes the next buffer, whose start must be a multiple of `alignment` bytes.
    pub fn buffer(
        &mut self,
        name: &'a str,
        binding: Binding<'a>,
        writable: bool,
        alignment: usize,
    ) {
        self.buffer_as(name, binding, if writable { Mode::Update } else { Mode::Read }, alignment);
    }

    #[inline]
    fn buffer_as(&mut self, name: &'a str, binding: Binding<'a>, mode: Mode, alignment: usize) {
        match self.check_buffer(name, binding, mode, alignment as u64) {
            Ok(region) => {
                self.buffers.push((region, mode));
                self.names.push(name);
            }
            Err(error) => self.fail(error),
        }
    }

    #[inline]
    fn check_buffer(
        &self,
        name: &str,
        binding: Binding<'a>,
        mode: Mode,
        alignment: u64,
    ) -> Result<Region<'a>> {
        let mut region = binding.region(name)?;
        region.check_device(&self.client.device, name)?;
        if mode.writes() {
            region.check_writable(name)?;
        }
        if region.len == 0 {
            region.offset = 0;
        }
        if !region.offset.is_multiple_of(alignment.max(1)) {
            let message = format!(
                "it starts at byte {}, and the kernel needs a multiple of {alignment}; \
                 use a narrower line or copy it to a new buffer",
                region.offset
            );
            return Err(Error::invalid_argument(name, message));
        }
        let limit = self.info().limits.max_binding_bytes;
        if region.len > limit {
            return Err(Error::LimitExceeded {
                what: format!("the size of `{name}` in bytes"),
                requested: region.len,
                limit,
                remedy: "launch over slices of it",
            });
        }
        for (&(other, other_mode), other_name) in self.buffers.iter().zip(&self.names) {
            if (mode.writes() || other_mode.writes()) && region.overlaps(other) {
                let message = format!(
                    "it overlaps `{other_name}`, and the kernel may write one of them; \
                     pass separate buffers, or ranges that do not meet"
                );
                return Err(Error::invalid_argument(name, message));
            }
        }
        Ok(region)
    }

    /// Makes the launch fail, unless it already does.
    #[cold]
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    /// Checks the launch and queues it. `lower` is called only if the kernel is not in the cache.
    pub fn submit(&mut self, lower: &Lower<'_>) -> Result<()> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let _span = tracing::trace_span!("launch", kernel = self.name).entered();
        let device = &self.client.device;
        let (mut count, cube_dim) = self.grid.resolve(&device.info)?;
        match &count {
            Count::Direct(count) if count.contains(&0) => return Ok(()),
            Count::Direct(_) => {}
            Count::Indirect(count) => count.region().check_device(device, "cube count")?,
        }
        let (identity, compared) = (&*self.identity.0, &*self.compared);
        let key = Key { kernel: self.kernel, cube_dim, identity, compared };
        let kernel = device.kernels.get(device, key, lower)?;
        kernel.check_arguments(&self.buffers, self.scalars.len())?;
        self.grid.fit(&mut count, kernel.resident_cubes);
        if let Count::Direct(count) = count {
            kernel.check_clusters(count)?;
        }
        if let Some(recorder) = self.client.recorder() {
            let command =
                Command::launch(kernel, count, &self.buffers, &self.scalars, &self.readings);
            return recorder.push(self.client, command);
        }
        dispatch(self.client, &kernel, count.borrowed(), &self.buffers, &self.scalars)
    }
}

/// A 64-bit number as two scalar parameters, since not every device has `u64`.
pub(crate) fn words(value: u64) -> [u64; 2] {
    [value & 0xffff_ffff, value >> 32]
}

/// Queues a launch whose arguments have been checked.
pub(crate) fn dispatch(
    client: &ComputeClient,
    kernel: &Loaded,
    count: Count<Region<'_>>,
    buffers: &[Argument<'_>],
    scalars: &[u64],
) -> Result<()> {
    let (cubes, count_region) = match count {
        Count::Direct(count) => (Cubes::Direct(count), None),
        Count::Indirect(region) => {
            let is_written =
                |&(other, mode): &Argument| mode.writes() && region.shares_storage(other);
            if !client.device.backend().launches_indirectly() {
                let count = element::receive::<u32>(3, |bytes| client.read_bytes(region, bytes))?;
                let count = [count[0], count[1], count[2]];
                if count.contains(&0) {
                    return Ok(());
                }
                check_cube_count(count.map(u64::from), client.info())?;
                kernel.check_clusters(count)?;
                (Cubes::Direct(count), None)
            } else if buffers.iter().any(is_written) {
                let copy = client.allocate(3, 4)?;
                client.copy_bytes(region, copy.region())?;
                return dispatch(client, kernel, Count::Indirect(copy.region()), buffers, scalars);
            } else {
                builtin::check_cube_count(client, region)?;
                (Cubes::Indirect(region.span()), Some((region, Mode::Read)))
            }
        }
    };
    let mut spans = SmallVec::<[_; INLINE_BUFFERS]>::new();
    buffers.iter().for_each(|(region, _)| spans.push(region.span()));
    let uses = buffers.iter().chain(&count_region).copied();
    let (driver, pool) = (&client.device.driver, &client.device.pool);
    let launch = |state: &mut State| state.launch(driver, kernel, cubes, &spans, scalars);
    let run = || match pool
        .retry_after_trim(|| client.queue().try_submit_kernels(uses.clone(), launch))?
    {
        true => Ok(()),
        false => spoiled::submit(client, kernel, uses.clone().collect(), &launch),
    };
    match timing::Summary::enabled() {
        Some(summary) => summary.time(client, &kernel.info.name, run),
        None => run(),
    }
}
