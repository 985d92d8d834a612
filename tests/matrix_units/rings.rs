//! Rings whose stages several units write themselves.

use cubecl::barrier::Ring;
use cubecl::prelude::*;
use cubecl::{Error, Feature, Result};

use crate::{each_device_with, one_cube};

const STEPS: usize = 7;

/// Two planes write each stage, and a third adds up what they wrote.
#[cube(launch)]
fn relay(input: &[u32], output: &mut [u32], #[comptime] producers: usize, #[comptime] waits: bool) {
    let (mut stages, mut ring) =
        (SharedMemory::<u32>::new(2 * 64), Ring::with_producers(2, producers, 1));
    let unit = UNIT_POS as usize;
    for step in 0..STEPS {
        let start = 64 * ring.stage();
        if unit < 64 {
            if waits {
                ring.wait_until_empty();
            }
            stages[start + unit] = input[64 * step + unit];
            if unit < producers {
                ring.publish();
            }
        } else {
            ring.wait();
            output[32 * step + unit % 32] =
                stages[start + unit % 32] + stages[start + 63 - unit % 32];
            sync_plane();
            ring.release();
        }
        ring.advance();
    }
}

fn relayed(client: &ComputeClient, producers: usize, waits: bool) -> Result<Vec<u32>> {
    let input = client.upload(&Vec::from_iter((0..64 * STEPS as u32).map(|it| it * it)))?;
    let mut output = client.zeros(32 * STEPS)?;
    relay::launch(client, one_cube(96), &input, &mut output, producers, waits)?;
    client.download(&output)
}

#[test]
fn a_stage_is_full_when_all_producers_have_published() {
    let sum = |at: u32| (at / 32 * 64 + at % 32).pow(2) + (at / 32 * 64 + 63 - at % 32).pow(2);
    each_device_with(Feature::Barriers, |client| {
        assert_eq!(relayed(client, 64, true)?, Vec::from_iter((0..32 * STEPS as u32).map(sum)));
        Ok(())
    });
}

#[test]
fn the_checker_finds_a_writer_that_does_not_publish_or_wait() -> Result<()> {
    for (producers, waits) in [(32, true), (64, false)] {
        let outcome = relayed(&cubecl::client("cpu-check:hopper")?.new_stream()?, producers, waits);
        assert!(matches!(outcome, Err(Error::Check(_))), "{producers}, {waits}: {outcome:?}");
    }
    Ok(())
}
