//! Which devices get planes, and the layout of planes that kernels rely on.

use cubecl_ir::DType::U32;
use cubecl_ir::{Feature, Position};
use cubecl_wgpu::interop::wgpu::{AdapterInfo, Backend, DeviceType, Features, Limits};

use crate::harness::*;

#[test]
fn only_directx_gets_planes_without_a_subgroup_barrier() {
    let has_planes = |backend| {
        let adapter = AdapterInfo::new(DeviceType::DiscreteGpu, backend);
        let target = cubecl_wgpu::target_for(&adapter, Features::SUBGROUP, &Limits::defaults());
        (target.info().supports(Feature::Planes), target.info().limits.max_plane_size > 0)
    };
    assert_eq!(has_planes(Backend::Dx12), (true, true));
    assert_eq!(has_planes(Backend::Vulkan), (false, false));
}

/// WGSL does not promise this, so it is the test to run on a new driver.
#[test]
fn planes_are_full_runs_of_consecutive_units() {
    for device in devices().take(1) {
        if !device.info().supports(Feature::Planes) {
            return note("this test did NOT run: the device has no planes");
        }
        let most = device.info().limits.max_units_per_cube;
        for units in [1, 3, 32, 45, 64, 100, most - 1, most] {
            let mut b = builder(units);
            let outputs = [(); 3].map(|()| buffer(&mut b, U32, true));
            let unit = b.position(Position::Unit);
            let positions = [Position::PlaneDim, Position::Plane, Position::UnitInPlane];
            for (output, position) in outputs.into_iter().zip(positions) {
                let value = b.position(position);
                b.store(output, unit, &[value]);
            }
            let zeros = vec![0; 4 * units as usize];
            let after = Rig::new(device).run(b, 1, &[&zeros[..]; 3]);
            let [sizes, planes, lanes] = [0, 1, 2].map(|output| words(&after[output]));
            for (at, unit) in (0..units).enumerate() {
                let expected = [sizes[0], unit / sizes[0], unit % sizes[0]];
                assert_eq!([sizes[at], planes[at], lanes[at]], expected, "unit {unit} of {units}");
            }
        }
    }
}
