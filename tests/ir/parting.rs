//! Units that part ways between barriers, in kernels that must also vote on their checks.

use std::sync::{Arc, Mutex};

use cubecl::prelude::*;
use cubecl::{DeviceInfo, Result};
use cubecl_ir::legalize::Barriers;
use cubecl_ir::{Constant, DType, Kernel, ValidKernel};
use cubecl_runtime::backend::{Compiled, Target};
use cubecl_runtime::interop;

use crate::case::{Case, each_device};
use crate::legal::{checker, legalized};

/// Units part ways after a barrier, but never so that only some of them reach the next.
#[cube(launch)]
fn part_after_barriers(out: &mut [u32], turns: u32, #[comptime] case: u32) {
    let (unit, mut turn) = (UNIT_POS as usize, 0);
    let mut passed = SharedMemory::<u32>::new(64);
    'turns: while turn < turns {
        turn += 1;
        sync_cube();
        passed[unit] = turn;
        sync_cube();
        let seen = passed[63 - unit];
        if case == 0 {
            if unit % 2 == 0 {
                if unit > 4 {
                    continue;
                }
                out[unit] += 100;
            }
        } else if case == 1 {
            if turns > 1 {
                sync_cube();
                if unit > 4 && unit % 2 == 0 {
                    continue;
                }
            }
        } else if case == 2 {
            loop {
                sync_cube();
                if seen > 0 {
                    if unit > 4 && unit % 2 == 0 {
                        continue 'turns;
                    }
                    break;
                }
                sync_cube();
            }
        } else if seen == turns {
            if unit != 0 {
                return;
            }
            break;
        }
        out[unit] += seen;
    }
    out[unit] += 1000;
}

fn launch(client: &ComputeClient, case: u32) -> Vec<u32> {
    let (grid, mut out) =
        (Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(64)), client.zeros(64).unwrap());
    part_after_barriers::launch(client, grid, &mut out, 3, case).unwrap();
    client.download(&out).unwrap()
}

fn wanted(case: u32) -> Vec<u32> {
    let of_unit = |unit: u32| match case {
        3 => 3 + 1000 * u32::from(unit == 0),
        _ if unit > 4 && unit.is_multiple_of(2) => 1000,
        0 if unit.is_multiple_of(2) => 1306,
        _ => 1006,
    };
    (0..64).map(of_unit).collect()
}

#[test]
fn each_device_gives_the_hosts_result() {
    each_device(|client| (0..4).for_each(|case| assert_eq!(launch(client, case), wanted(case))));
}

/// Keeps the kernels that a device launches.
struct Recorder(DeviceInfo, Mutex<Vec<Kernel>>);

impl Target for Recorder {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        self.1.lock().unwrap().push(Kernel::clone(kernel));
        Ok(String::new())
    }

    fn compiler(&self) -> Option<&str> {
        Some("recorder")
    }

    fn compile(&self, _: &ValidKernel, _: &str) -> Result<Compiled> {
        Ok(Compiled::default())
    }
}

/// A GPU may well get past a barrier that some units miss. The checker does not.
#[test]
fn every_unit_attends_every_vote() {
    let client = checker();
    let recorder = Arc::new(Recorder(client.info().clone(), Mutex::default()));
    interop::mirror(&client, recorder.clone(), |why| panic!("{why}"));
    for case in 0..4 {
        launch(&client, case);
        let kernel = recorder.1.lock().unwrap().pop().unwrap();
        let word = |value: u32| Constant::from_bits(DType::U32, value.into());
        let scalars = vec![Constant::from_bits(kernel.address, 64), word(3)];
        let original = Case { scalars, ..Case::zeroed(kernel, 1, &[64]) };
        for barriers in [Barriers::NeedAll, Barriers::NeedProof] {
            let outcome = legalized(&original, &client, barriers).run(&client).unwrap();
            let wanted = vec![wanted(case).into_iter().map(word).collect()];
            assert_eq!(outcome.buffers, Ok(wanted), "case {case}, {barriers:?}");
        }
    }
}
