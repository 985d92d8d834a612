//! Kernels with many checks, long tables or much memory.

use cubecl::prelude::*;
use cubecl::{Error, Feature, Inspector, Result};

use common::{each_device, note};

fn one_cube(units: u32) -> Grid {
    Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(units))
}

#[cube(launch)]
#[allow(clippy::collapsible_if)]
fn many_reads(xs: &[u32], out: &mut [u32], step: usize, #[comptime] reads: usize) {
    let mut sum = 0;
    #[unroll]
    for index in 0..reads {
        sum += xs[ABSOLUTE_POS + index * step];
    }
    if sum % 2 == 0 {
        if sum % 3 == 0 {
            if sum % 5 == 0 {
                sum += 1_000_000;
            }
        }
    }
    out[ABSOLUTE_POS] = sum;
}

#[test]
fn checks_do_not_add_up_to_a_nest() {
    each_device(|client| {
        for reads in [77, 81, 200] {
            let (xs, mut out) = (client.upload(&Vec::from_iter(0..300))?, client.zeros(32)?);
            many_reads::launch(client, one_cube(32), &xs, &mut out, 1, reads)?;
            let sums = (0..32).map(|unit| (unit..unit + reads as u32).sum::<u32>());
            let wanted = sums.map(|sum| if sum % 30 == 0 { sum + 1_000_000 } else { sum });
            assert_eq!(client.download(&out)?, Vec::from_iter(wanted), "{reads} reads");

            let short = client.upload(&vec![0; reads - 1])?;
            many_reads::launch(client, one_cube(1), &short, &mut out, 1, reads)?;
            let error = client.sync().unwrap_err().to_string();
            assert!(
                error.contains(&format!("the len is {0} but the index is {0}", reads - 1)),
                "{error}"
            );
        }
        Ok(())
    });
}

#[cube(launch)]
fn many_exits(xs: &[u32], out: &mut [u32], turns: u32) {
    let (unit, mut sum) = (UNIT_POS as usize, 0);
    for _ in 0..turns {
        #[unroll]
        for index in 0..120 {
            if index == 4 * unit {
                break;
            }
            sum += xs[index];
        }
        sync_cube();
    }
    out[unit] = sum;
}

#[test]
fn exits_do_not_add_up_to_a_nest() {
    each_device(|client| {
        let mut out = client.zeros(32)?;
        many_exits::launch(client, one_cube(32), &client.upload(&[1; 120])?, &mut out, 3)?;
        let wanted = (0..32).map(|unit| 3 * u32::min(4 * unit, 120));
        assert_eq!(client.download(&out)?, Vec::from_iter(wanted));
        Ok(())
    });
}

const fn scrambled<const N: usize>() -> [u32; N] {
    let (mut table, mut index) = ([0; N], 0);
    while index < N {
        table[index] = (index as u32).wrapping_mul(0x9e37_79b9);
        index += 1;
    }
    table
}

static LONG: [u32; 65_536] = scrambled();
const SHORT: [i8; 3] = [-1, 2, -3];
const FLOATS: [f32; 3] = [0.5, f32::INFINITY, -0.0];

#[cube(launch)]
fn look_up(at: &[u32], out: &mut [u32]) {
    let index = at[ABSOLUTE_POS] as usize;
    out[ABSOLUTE_POS] = LONG[index] ^ SHORT[index % 3] as u32 ^ FLOATS[index % 3].to_bits();
}

#[test]
fn a_long_table_is_read_from_one_copy() -> Result<()> {
    let at = [0, 1, 2047, 2048, 65_535];
    each_device(|client| {
        let mut out = client.zeros(at.len())?;
        look_up::launch(client, one_cube(5), &client.upload(&at)?, &mut out)?;
        let entry = |at: usize| LONG[at] ^ SHORT[at % 3] as u32 ^ FLOATS[at % 3].to_bits();
        assert_eq!(client.download(&out)?, at.map(|at| entry(at as usize)));
        Ok(())
    });
    #[cfg(feature = "wgpu")]
    {
        let inspector = Inspector::new("wgsl:baseline")?;
        let client = inspector.client();
        look_up::launch(client, one_cube(5), &client.empty(5)?, &mut client.empty(5)?)?;
        assert!(inspector.kernels()[0].source.contains("var<storage, read> tables: array<u32>;"));
    }
    Ok(())
}

#[cube(launch)]
fn reverse_rows(rows: u32, out: &mut [u32]) {
    let mut shared = SharedMemory::<u32>::new(CUBE_DIM as usize);
    if PLANE_POS >= rows {
        return;
    }
    shared[UNIT_POS as usize] = UNIT_POS + 1;
    sync_plane();
    out[UNIT_POS as usize] = shared[(UNIT_POS ^ (PLANE_DIM - 1)) as usize];
}

#[test]
fn planes_sync_after_spare_ones_have_returned() {
    each_device(|client| {
        let (limits, has_planes) = (&client.info().limits, client.info().supports(Feature::Planes));
        if !has_planes || limits.min_plane_size != limits.max_plane_size {
            note(format_args!("`sync_plane` was not tested on {}", client.info().id));
            return Ok(());
        }
        let size = limits.max_plane_size;
        for rows in 1..=4 {
            let mut out = client.zeros(4 * size as usize)?;
            reverse_rows::launch(client, one_cube(4 * size), rows, &mut out)?;
            let wanted =
                (0..4 * size).map(|unit| ((unit ^ (size - 1)) + 1) * u32::from(unit < rows * size));
            assert_eq!(client.download(&out)?, Vec::from_iter(wanted), "{rows} rows");
        }
        Ok(())
    });
}

const STAGED: usize = 3072;

/// Gives each unit its mirror image's value, by way of 12 KiB.
#[cube]
fn mirrored<T: Numeric>(value: T) -> T {
    let (mut staged, stride) = (SharedMemory::<T>::new(STAGED), STAGED / CUBE_DIM as usize);
    staged[UNIT_POS as usize * stride] = value;
    sync_cube();
    staged[(CUBE_DIM - 1 - UNIT_POS) as usize * stride]
}

#[cube(launch)]
fn mirror_thrice(out: &mut [u32], turns: u32) {
    let mut value = UNIT_POS;
    for _ in 0..turns {
        value = mirrored(value) * 2;
        value = (mirrored(value as f32) + 1.0) as u32;
        value = mirrored(value) + UNIT_POS;
    }
    out[UNIT_POS as usize] = value;
}

#[test]
fn shared_arrays_whose_lives_do_not_meet_share_bytes() {
    each_device(|client| {
        let mut out = client.zeros(256)?;
        mirror_thrice::launch(client, one_cube(256), &mut out, 3)?;
        let mut wanted = Vec::from_iter(0..256);
        for _ in 0..3 {
            wanted = (0..256).map(|unit| wanted[255 - unit] * 2 + 1 + unit as u32).collect();
        }
        assert_eq!(client.download(&out)?, wanted);
        let reports = client.kernel_reports();
        let report = reports.iter().find(|report| report.name == "mirror_thrice").unwrap();
        assert_eq!(report.shared_bytes, 4 * STAGED as u64);
        Ok(())
    });
}

/// The first array keeps its values from turn to turn, and the branch is not the same in all units.
#[cube(launch)]
fn lives_that_meet(out: &mut [u32], turns: u32, #[comptime] in_branches: bool) {
    let (mut kept, mut passing) = (SharedMemory::<u32>::new(512), SharedMemory::<u32>::new(512));
    let unit = UNIT_POS as usize;
    if in_branches {
        if unit < 32 {
            kept[unit] = 1;
            out[unit] = kept[unit];
        } else {
            passing[unit - 32] = 2;
            out[unit] = passing[unit - 32];
        }
        return;
    }
    for turn in 0..turns {
        kept[unit] = if turn == 0 { 1 } else { kept[unit] + 1 };
        out[unit] = kept[unit];
        sync_cube();
        passing[unit] = 100;
        out[unit] += passing[unit];
    }
}

#[test]
fn shared_arrays_whose_lives_meet_stay_apart() {
    each_device(|client| {
        let mut out = client.zeros(64)?;
        lives_that_meet::launch(client, one_cube(64), &mut out, 3, false)?;
        assert_eq!(client.download(&out)?, [103; 64]);
        lives_that_meet::launch(client, one_cube(64), &mut out, 3, true)?;
        assert_eq!(client.download(&out)?, [[1; 32], [2; 32]].concat());
        let reports = client.kernel_reports();
        let own = reports.iter().filter(|report| report.name == "lives_that_meet");
        assert_eq!(Vec::from_iter(own.map(|report| report.shared_bytes)), [4096; 2]);
        Ok(())
    });
}

/// A barrier before the store to `second` would keep the first unit from setting the flag.
#[cube(launch)]
fn hand_over(flag: &[Atomic<u32>], out: &mut [u32]) {
    let (mut first, mut second) = (SharedMemory::<u32>::new(512), SharedMemory::<u32>::new(512));
    let unit = UNIT_POS as usize;
    first[unit] = UNIT_POS;
    sync_cube();
    let neighbour = first[unit ^ 1];
    while unit >= 64 && flag[0].load() == 0 {}
    second[unit] = neighbour;
    if unit == 0 {
        flag[0].store(1);
    }
    out[unit] = second[unit];
}

#[test]
#[cfg(feature = "cuda")]
fn no_barrier_is_added_where_units_wait_for_each_other() -> Result<()> {
    let inspector = Inspector::new("cuda:sm_90")?;
    let client = inspector.client();
    hand_over::launch(client, one_cube(128), &mut client.empty(1)?, &mut client.empty(128)?)?;
    assert_eq!(client.kernel_reports()[0].shared_bytes, 4096);
    Ok(())
}

#[cube(launch)]
fn huge_local(out: &mut [u32]) {
    let mut values = Array::<u32>::new(1 << 24);
    values[out[0] as usize] = 1;
    out[0] = values[out[1] as usize];
}

#[test]
fn a_local_array_past_the_limit_is_refused() {
    each_device(|client| {
        let error = huge_local::launch(client, one_cube(1), &mut client.zeros(2)?).unwrap_err();
        let Error::LimitExceeded { requested, limit, .. } = error else { panic!("{error}") };
        assert_eq!((requested, limit), (4 << 24, 512 << 10));
        Ok(())
    });
}

#[cube]
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
struct Particle {
    position: [f32; 3],
    id: u32,
    velocity: [f32; 2],
    flags: [u16; 4],
}

#[cube(launch)]
fn advance(from: &[Particle], to: &mut [Particle]) {
    let mut particle = from[ABSOLUTE_POS];
    particle.position[1] += particle.velocity[1];
    particle.flags[3] += 1;
    to[ABSOLUTE_POS] = particle;
    to[ABSOLUTE_POS].velocity = [particle.velocity[1], particle.velocity[0]];
}

#[test]
fn structs_move_by_the_widest_access_that_their_alignment_allows() -> Result<()> {
    let new = |id, y, velocity, last| Particle {
        position: [1.0, y, 3.0],
        id,
        velocity,
        flags: [4, 5, 6, last],
    };
    each_device(|client| {
        let from = client.upload(&[0, 1, 2].map(|id| new(id, 2.0, [0.5, id as f32], 7)))?;
        let mut to = client.zeros(3)?;
        advance::launch(client, one_cube(3), &from, &mut to)?;
        let wanted = [0, 1, 2].map(|id| new(id, 2.0 + id as f32, [id as f32, 0.5], 8));
        assert_eq!(client.download(&to)?, wanted);
        Ok(())
    });
    #[cfg(feature = "cuda")]
    {
        let inspector = Inspector::new("cuda:sm_90")?;
        let client = inspector.client();
        advance::launch(client, one_cube(3), &client.empty(3)?, &mut client.empty(3)?)?;
        let source = &inspector.kernels()[0].source;
        let counts =
            ["load<8>(from", "store<8>(to", "store<4>(to"].map(|it| source.matches(it).count());
        assert_eq!(counts, [2, 2, 1], "{source}");
    }
    Ok(())
}
