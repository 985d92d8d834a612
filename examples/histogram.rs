//! Counts bytes. Each cube counts into shared memory first, where its atomics contend only with each
//! other, and then adds its totals to the result.

use cubecl::prelude::*;

const BINS: usize = 256;

#[cube(launch)]
fn histogram(bytes: &[u8], totals: &[Atomic<u32>]) {
    let (unit, units) = (UNIT_POS as usize, CUBE_DIM as usize);
    let counts = SharedMemory::<Atomic<u32>>::new(BINS);
    for bin in (unit..BINS).step_by(units) {
        counts[bin].store(0);
    }
    sync_cube();

    for index in (ABSOLUTE_POS..bytes.len()).step_by(CUBE_COUNT * units) {
        counts[usize::from(bytes[index])].fetch_add(1);
    }
    sync_cube();

    for bin in (unit..BINS).step_by(units) {
        totals[bin].fetch_add(counts[bin].load());
    }
}

fn main() -> cubecl::Result<()> {
    let text = include_bytes!("histogram.rs");
    let client = cubecl::default_client()?;
    let (bytes, mut totals) = (client.upload(text)?, client.zeros(BINS)?);
    // Each cube adds to every total, so there are only enough of them to fill the device.
    let cubes = 4 * client.info().limits.multiprocessors.unwrap_or(32);
    let grid = Grid::new(CubeCount::new_1d(cubes), CubeDim::new_1d(64));
    histogram::launch(&client, grid, &bytes, &mut totals)?;
    let totals = client.download(&totals)?;

    let mut expected = [0; BINS];
    text.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_eq!(totals, expected);
    let vowels = b"aeiou".map(|vowel| (char::from(vowel), totals[usize::from(vowel)]));
    println!("This file has {vowels:?}, counted on {}", client.info());
    Ok(())
}
