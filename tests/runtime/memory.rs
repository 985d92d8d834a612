use cubecl::{Buffer, ComputeClient, Error, Grid, Result};
use cubecl_std::testing::Rng;

use crate::kernels::{added, fill, filled};
use crate::{assert_error, each_mock, everywhere, in_child};
use common::{each_device, each_private_device, note};

const MIB: usize = 1 << 20;

#[test]
fn freed_memory_is_reused_until_it_is_trimmed() {
    each_private_device(|client| {
        let buffer = client.zeros::<u8>(MIB)?;
        let usage = client.memory_usage();
        assert_eq!((usage.used_bytes, usage.cached_bytes, usage.allocations), (1 << 20, 0, 1));
        drop(buffer);
        let _smaller = client.new_stream()?.zeros::<u8>(MIB - 1000)?;
        assert_eq!(client.memory_usage(), usage);
        drop(client.zeros::<u8>(2 * MIB)?);
        assert_eq!(client.memory_usage().reserved_bytes(), 3 << 20);
        client.trim_memory()?;
        let usage = client.memory_usage();
        assert_eq!((usage.reserved_bytes(), usage.peak_used_bytes), (1 << 20, 3 << 20));
        Ok(())
    });
}

#[test]
fn zeros_are_zero_in_recycled_memory() {
    everywhere(|client| {
        drop(client.upload(&[0xffu8; 1001])?);
        assert_eq!(client.download(&client.zeros::<u8>(1001)?)?, [0; 1001]);
        Ok(())
    });
}

#[test]
fn a_budget_refuses_only_what_exceeds_it() {
    each_private_device(|client| {
        // The sizes shrink on a device whose buffers cannot have 400 MiB.
        let unit = if client.info().limits.max_buffer_bytes < 400 << 20 { MIB / 4 } else { MIB };
        client.set_memory_budget(Some(1024 * unit as u64))?;
        drop(client.empty::<u8>(250 * unit)?);
        let second = client.empty::<u8>(400 * unit)?;
        assert!(matches!(client.empty::<u8>(2048 * unit), Err(Error::OutOfMemory { .. })));
        let third = client.empty::<u8>(400 * unit)?;
        assert_error(client.empty::<u8>(250 * unit), &["budget", &(1024 * unit).to_string()]);
        drop((second, third));
        client.set_memory_budget(Some(1024))?;
        assert_eq!(client.memory_usage().reserved_bytes(), 0);
        assert_eq!(client.download(&filled(client, 2, 7)?)?, [7, 7]);
        Ok(())
    });
}

#[test]
#[cfg(feature = "cuda")]
fn an_inspector_refuses_more_than_it_can_count() -> cubecl::Result<()> {
    let inspector = cubecl::Inspector::new("cuda")?;
    let buffers = Vec::from_iter((0..20).map(|_| inspector.client().empty::<u8>(1 << 60)));
    assert_eq!(buffers.iter().flatten().count(), 4);
    assert!(matches!(buffers[19], Err(Error::OutOfMemory { .. })));
    Ok(())
}

#[test]
fn an_impossible_size_is_an_error() {
    everywhere(|client| {
        assert_error(client.empty::<u64>(usize::MAX), &["cannot allocate", "largest buffer"]);
        assert_error(client.zeros::<u8>(1 << 50), &["1125899906842624 bytes"]);
        assert_eq!(client.download(&filled(client, 2, 7)?)?, [7, 7]);
        Ok(())
    });
}

#[test]
fn a_full_device_gives_up_its_cache_before_it_fails() {
    each_mock(|mock, client| {
        // The kernels that use these are still queued when their memory is needed.
        drop([filled(client, MIB / 4, 1)?, filled(client, MIB / 2, 1)?]);
        // Beside the report buffer there is room for the size, but not for its class.
        let most = 17 * MIB + 256;
        mock.world().capacity = (MIB + most) as u64;
        let large = client.empty::<u8>(most)?;
        assert_error(client.empty::<u8>(1), &["the mock is full", &format!("hold {most}")]);
        drop(large);
        assert_eq!(client.download(&filled(client, 2, 7)?)?, [7, 7]);
        Ok(())
    });
}

#[test]
fn one_buffer_can_take_most_of_the_card() {
    each_device(|client| {
        let limits = &client.info().limits;
        let (true, Some(total)) = (client.info().is_gpu, limits.total_memory_bytes) else {
            return Ok(());
        };
        if std::env::var_os("CUBECL_TEST_WHOLE_CARD").is_none() {
            note("not filling the card: that needs CUBECL_TEST_WHOLE_CARD and a card to itself");
            return Ok(());
        }
        let len = (total / 10 * 9).min(limits.max_buffer_bytes) as usize;
        drop(client.empty::<u8>(len / 2)?);
        let mut buffer = client.zeros::<u8>(len)?;
        client.write(buffer.slice_mut(len - 1..), &[7])?;
        assert_eq!(client.download(buffer.slice(len - 2..))?, [0, 7]);
        assert_error(client.empty::<u8>(total as usize / 2), &["cannot allocate"]);
        drop(buffer);
        client.trim_memory()
    });
}

#[test]
fn ever_new_sizes_do_not_fill_the_cache() {
    each_mock(|_, client| {
        let mut random = Rng::new(1);
        for step in 1..100 {
            drop(client.empty::<u8>(step * MIB + random.below(MIB))?);
            let usage = client.memory_usage();
            assert!(usage.cached_bytes <= 3 * usage.peak_used_bytes + (256 << 20), "{usage:?}");
        }
        Ok(())
    });
}

#[test]
fn queued_work_is_bounded() {
    each_mock(|mock, client| {
        for _ in 0..3000 {
            added(client, &client.upload(&[1; 4])?, 1)?;
        }
        assert!((256..2500).contains(&mock.world().most_pending));
        Ok(())
    });
}

/// What the process holds in memory, where the system tells.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<usize>().ok()? << 10)
}

#[test]
fn a_loop_that_never_syncs_does_not_grow() {
    if resident_bytes().is_none() {
        return note("not measuring the host's memory: this system has no /proc");
    }
    // Other tests' memory must not count.
    if in_child(&[]).is_some() {
        return;
    }
    each_device(|client| {
        let (data, mut early) = ([1; 1024], (0, 0));
        let measure = || (resident_bytes().unwrap(), client.memory_usage().reserved_bytes());
        for round in 1..=100_000 {
            let mut buffer = client.upload(&data)?;
            let grid = cubecl::Grid::linear(1).with_units_per_cube(1);
            crate::kernels::increment::launch(client, grid, &mut buffer)?;
            if round == 1000 {
                early = measure();
            } else if round % 5000 == 0 {
                let (host, device) = measure();
                // On a busy card the queue fills, and NVIDIA's Vulkan driver takes 100 MB for it.
                assert!(
                    host < early.0 + 160 * MIB && device == early.1,
                    "round {round}: {early:?}, {host}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn buffers_that_outlive_their_streams_hold_only_their_own_memory() {
    each_mock(|mock, client| {
        mock.world().capacity = 4 << 20;
        let buffers = (0..20).map(|value| filled(&client.new_stream()?, 2, value));
        let buffers = buffers.collect::<cubecl::Result<Vec<_>>>()?;
        assert_eq!(client.download(&buffers[19])?, [19, 19]);
        Ok(())
    });
}

#[test]
fn a_first_launch_frees_the_cache_to_make_room() {
    for is_recorded in [false, true] {
        each_mock(|mock, client| {
            mock.world().capacity = 4 << 20;
            let mut output = client.empty::<u32>(2)?;
            drop(client.empty::<u8>(7 * MIB / 2)?);
            let mut launch = |client: &_| fill::launch(client, Grid::linear(2), &mut output, 7);
            if is_recorded {
                client.record(launch)?.replay()?
            } else {
                launch(client)?
            }
            assert_eq!(client.download(&output)?, [7, 7]);
            Ok(())
        });
    }
}

/// Loads a new kernel on a device that `filler` has filled.
fn load_when_full(
    client: &ComputeClient,
    filler: Vec<Buffer<u8>>,
    values: &mut Buffer<u32>,
) -> Result<()> {
    let mut launch = || crate::kernels::increment::launch(client, Grid::linear(1), &mut *values);
    // A driver may have room of its own.
    let launches = match launch() {
        Err(Error::OutOfMemory { .. }) => 1,
        outcome => outcome.map(|()| 2)?,
    };
    assert!(launches == 1 || client.info().limits.total_memory_bytes.is_some());
    drop(filler);
    launch()?;
    assert_eq!(client.download(&*values)?, [launches]);
    Ok(())
}

#[test]
fn a_kernel_that_finds_no_room_frees_the_cache_or_says_so() {
    each_mock(|mock, client| {
        let (mut values, filler) = (filled(client, 1, 0)?, client.empty(2 * MIB)?);
        let held = mock.world().allocated_bytes();
        mock.world().capacity = held;
        load_when_full(client, vec![filler], &mut values)
    });
    if std::env::var_os("CUBECL_TEST_WHOLE_CARD").is_some() {
        each_private_device(|client| {
            if client.info().backend != cubecl::BackendKind::Cuda {
                return Ok(());
            }
            let (mut values, mut filler) = (filled(client, 1, 0)?, Vec::new());
            for size in [1 << 30, 1 << 24, 1 << 21, 1 << 16, 1 << 10] {
                filler.extend(std::iter::from_fn(|| client.empty(size).ok()));
            }
            load_when_full(client, filler, &mut values)?;
            client.trim_memory()
        });
    }
}
