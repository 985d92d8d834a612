//! Which launches share a kernel, and how many kernels a device keeps.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cubecl::prelude::*;

use crate::kernels::looked_up;
use crate::{assert_error, each_mock};
use common::{each_device, each_private_device, on_devices};

/// Hashes its elements without their number.
#[derive(Clone)]
struct Run(Vec<u8>);

impl Hash for Run {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|byte| byte.hash(state));
    }
}

#[cube(launch)]
fn between(#[comptime] before: Run, output: &mut [Line<u32>], #[comptime] after: Run) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] += comptime!((before.0.len() * 10 + after.0.len()) as u32);
    }
}

#[test]
fn a_hash_is_not_confused_with_its_neighbours() {
    each_device(|client| {
        let mut output = client.zeros::<u32>(16)?;
        between::launch(client, Grid::linear(4), Run(vec![]), output.lines_mut(4), Run(vec![1]))?;
        let part = output.slice_mut(..4).lines_mut(1);
        between::launch(client, Grid::linear(4), Run(vec![4]), part, Run(vec![]))?;
        assert_eq!(client.download(&output)?, [[11; 4], [1; 4], [1; 4], [1; 4]].concat());
        Ok(())
    });
}

#[derive(Clone, PartialEq)]
struct Opaque(f32);

#[cube]
#[derive(Clone)]
struct Visible {
    scale: f32,
    #[comptime]
    inner: Opaque,
}

impl Hash for Opaque {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Hash for Visible {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

static LOWERINGS: AtomicUsize = AtomicUsize::new(0);

#[cube(launch)]
fn alike(#[comptime] opaque: Opaque, #[comptime] visible: Visible, output: &mut [f32]) {
    let _: usize = comptime!(LOWERINGS.fetch_add(1, Relaxed));
    output[0] = comptime!(opaque.0 + visible.inner.0) * visible.scale;
}

#[test]
fn values_that_hash_alike_and_differ_get_their_own_kernels() {
    each_device(|client| {
        let mut output = client.zeros::<f32>(1)?;
        let mut run = |opaque, inner, scale| {
            let (grid, inner) = (Grid::linear(1).with_units_per_cube(1), Opaque(inner));
            alike::launch(client, grid, Opaque(opaque), Visible { scale, inner }, &mut output)?;
            client.download(&output).map(|values| values[0])
        };
        let found = [run(1., 2., 1.)?, run(2., 2., 1.)?, run(2., 3., 1.)?, run(2., 3., 2.)?];
        assert_eq!(found, [3., 4., 5., 10.]);
        assert!(run(f32::NAN, 2., 1.)?.is_nan());
        let lowerings = LOWERINGS.load(Relaxed);
        assert!(run(f32::NAN, 2., 1.)?.is_nan() && run(1., 2., 1.)? == 3.);
        assert_eq!(LOWERINGS.load(Relaxed), lowerings);
        Ok(())
    });
}

#[cube(launch)]
fn copy<T: Int>(input: &[T], output: &mut [T], #[define(T)] dtype: DType) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS];
    }
}

#[test]
fn a_buffer_of_usize_has_the_hosts_width() {
    let test = |client: &ComputeClient| {
        let (input, mut output) = (client.upload(&[1usize, 2, 3, 4])?, client.zeros::<u32>(4)?);
        let launched = copy::launch(client, Grid::linear(4), &input, &mut output, DType::U32);
        assert_error(launched, &["`input`", "`u32`", "`u64`"]);
        Ok(())
    };
    on_devices(&["cpu-check:webgpu"], test);
    each_device(test);
}

static BUILDS: AtomicUsize = AtomicUsize::new(0);

#[cube(launch)]
fn add_constant(total: &mut [u32], #[comptime] amount: u32) {
    let _: usize = comptime!(BUILDS.fetch_add(usize::from(amount == 1000), Relaxed));
    total[0] += amount;
}

#[test]
fn past_the_limit_old_kernels_go_and_nothing_is_lost() {
    let test = |client: &ComputeClient| {
        client.set_kernel_limit(4);
        let (other, grid) = (client.new_stream()?, Grid::linear(1).with_units_per_cube(1));
        let (mut total, _faulty) = (client.zeros::<u32>(1)?, looked_up(&other, 3)?);
        let recording =
            client.record(|client| add_constant::launch(client, grid, &mut total, 100))?;
        let mut builds_by = |amounts: &[u32]| {
            let before = BUILDS.load(Relaxed);
            amounts
                .iter()
                .try_for_each(|&it| add_constant::launch(client, grid, &mut total, it))?;
            Ok::<_, cubecl::Error>(BUILDS.load(Relaxed) - before)
        };
        assert!(builds_by(&[1000, 1, 2, 3, 4, 5, 6])? > 0);
        assert!(builds_by(&[1000])? > 0, "the oldest kernel was kept");
        assert_eq!(builds_by(&[1000])?, 0);
        recording.replay()?;
        assert_eq!(client.download(&total)?, [3121]);
        assert_error(other.sync(), &["`gather` panicked"]);
        Ok(())
    };
    each_mock(|_, client| test(client));
    each_private_device(test);
}
