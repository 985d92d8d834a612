//! One scenario that touches all of the runtime, with each call to the back end failing in turn.

use cubecl::{Autotune, Buffer, ComputeClient, CubeDim, Error, Grid, Result};

use crate::kernels::{add, added, filled, increment, looked_up};
use crate::mock::{Failure, Mock, STYLES};
use crate::transfers::block_on;

/// Whatever comes back as `Ok` must be right.
fn scenario(client: &ComputeClient) -> Result<()> {
    let second = client.new_stream()?;
    let large = client.upload(&[5u8; 70_001])?;
    let mut bytes = second.zeros::<u8>(6)?;
    second.copy(large.slice(1..4), bytes.slice_mut(2..5))?;
    assert_eq!(client.download(&bytes)?, [0, 0, 5, 5, 5, 0]);

    let mut sums = added(&second, &filled(client, 4, 1)?, 2)?;
    let count = client.upload(&[1, 1, 1])?;
    increment::launch(client, Grid::indirect(&count, CubeDim::new_1d(4)), &mut sums)?;
    let recording =
        second.record(|client| increment::launch(client, Grid::linear(4), &mut sums))?;
    recording.replay()?;
    drop((recording, large));
    assert_eq!(block_on(client.download_async(&sums))?, [5; 4]);

    let mut host = client.pinned::<u32>(4)?;
    second.download_pinned(&sums, &mut host)?;
    host[0] += 1;
    client.write_pinned(&mut sums, &host)?;
    host.fill(0);
    client.trim_memory()?;
    client.profile(|| increment::launch(client, Grid::linear(4), &mut sums))?;
    assert_eq!(second.download(&sums)?, [7, 6, 6, 6]);

    let spoiled = looked_up(client, 3)?;
    for stream in [&second, client, client] {
        match stream.download(&spoiled).expect_err("a spoiled buffer was downloaded") {
            Error::KernelPanic(_) => {}
            error => return Err(error),
        }
    }
    Ok(())
}

fn tuning(client: &ComputeClient) -> Result<()> {
    let (input, mut output) = (client.upload(&[1, 2])?, client.zeros(2)?);
    let by = |amount| {
        let input = &input;
        move |client: &ComputeClient, output: &mut Buffer<u32>| {
            add::launch(client, Grid::linear(2), input, output, amount)
        }
    };
    Autotune::new("add", (), by(1)).candidate("wrong", by(2)).run(client, &mut output)?;
    assert_eq!(client.download(&output)?, [2, 3]);
    Ok(())
}

fn fail_each_call(scenario: fn(&ComputeClient) -> Result<()>, failure: Failure) {
    for style in STYLES {
        for call in 1.. {
            println!("{style:?}, call {call}");
            let mock = Mock::new(style);
            mock.world().failure = Some((call, failure));
            let Ok(client) = mock.client() else { continue };
            let outcome = scenario(&client);
            if mock.world().calls < call {
                assert!(outcome.is_ok() && call > 40, "{outcome:?} after {call} calls");
                drop(client);
                assert_eq!(mock.world().allocated_bytes(), 0);
                break;
            }
            // A failure in a drop has nobody to tell, so the outcome may be `Ok`.
            if let Err(error) = outcome {
                assert!(error.to_string().contains("injected"), "{error}");
            }
            if failure == Failure::DeviceLost {
                assert!(matches!(client.sync(), Err(Error::DeviceLost(_))));
            } else {
                // The scenario's own panic may not have been heard.
                assert!(matches!(client.sync(), Ok(()) | Err(Error::KernelPanic(_))));
                scenario(&client).unwrap();
            }
            assert_eq!(client.memory_usage().used_bytes, 0);
            drop(client);
            mock.assert_promises_kept();
        }
    }
}

#[test]
fn after_any_failed_call_the_client_goes_on() {
    fail_each_call(scenario, Failure::Once);
    fail_each_call(tuning, Failure::Once);
}

#[test]
fn a_device_lost_at_any_call_gives_errors() {
    fail_each_call(scenario, Failure::DeviceLost);
    fail_each_call(tuning, Failure::DeviceLost);
}
