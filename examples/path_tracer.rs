//! Renders a scene with glam's vectors, and checks some pixels against the same code on the host.
//!
//! `cargo run --example path_tracer -- [PICTURE.png [HEIGHT [SAMPLES]]]`

#[path = "path_tracer/tracer.rs"]
mod tracer;

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use cubecl::BackendKind;
use cubecl::glam::{Vec3, uvec2};
use cubecl::prelude::*;

/// Few enough that no launch keeps a display's GPU for long.
const SAMPLES_PER_LAUNCH: u32 = 4;
const CHECKED_PIXELS: usize = 64;

/// Rolls off the highlights, and encodes with a gamma of 2.
fn to_bytes(light: Vec3) -> [u8; 3] {
    let shown = light / (light * light + 1.0).sqrt();
    (shown.sqrt() * 255.0).round().to_array().map(|level| level as u8)
}

fn main() -> Result<(), Box<dyn Error>> {
    let client = cubecl::default_client()?;
    let info = client.info();
    let (height, samples) = match info.backend {
        BackendKind::Cpu => (18, 4),
        _ if info.is_gpu => (720, 256),
        _ => (180, 16),
    };
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().map_or(std::env::temp_dir().join("path_tracer.png"), PathBuf::from);
    let mut number = |default| arguments.next().map_or(Ok(default), |text| text.parse::<u16>());
    let (height, samples) = (u32::from(number(height)?), u32::from(number(samples)?));
    if height == 0 || samples == 0 {
        return Err("the height and the number of samples must be at least 1".into());
    }

    let size = uvec2(height * 16 / 9, height);
    let (scene, camera) = (tracer::scene(), tracer::camera(size));
    let spheres = client.upload(&scene)?;
    let mut sums = client.zeros::<Vec3>(size.x as usize * size.y as usize)?;
    let (grid, start) = (Grid::linear(sums.len()), Instant::now());
    for first in (0..samples).step_by(SAMPLES_PER_LAUNCH as usize) {
        let end = samples.min(first + SAMPLES_PER_LAUNCH);
        tracer::render::launch(&client, grid, &spheres, camera, first..end, &mut sums)?;
        client.sync()?;
        eprint!("\r{end} of {samples} samples");
    }
    let sums = client.download(&sums)?;
    eprintln!(" in {:.1?}, on {info}", start.elapsed());

    let bytes = sums.iter().flat_map(|&sum| to_bytes(sum / samples as f32));
    image::save_buffer(&path, &Vec::from_iter(bytes), size.x, size.y, image::ColorType::Rgb8)?;
    println!("Wrote {} by {} pixels to {}", size.x, size.y, path.display());

    let (mut identical, mut close) = (0, 0);
    for pixel in (0..CHECKED_PIXELS).map(|index| index * (sums.len() - 1) / (CHECKED_PIXELS - 1)) {
        let each = (0..samples).map(|number| tracer::sample(&scene, camera, pixel as u32, number));
        let expected: Vec3 = each.sum();
        identical += usize::from(sums[pixel] == expected);
        close += usize::from(sums[pixel].abs_diff_eq(expected, 0.02 * samples as f32));
    }
    println!("{identical} of {CHECKED_PIXELS} pixels that were checked have the host's bits");
    // A wgpu driver may round otherwise, and now and then that sends a path elsewhere.
    let may_differ = info.backend == BackendKind::Wgpu && close * 10 >= CHECKED_PIXELS * 9;
    assert!(identical == CHECKED_PIXELS || may_differ, "only {close} are close to the host's");
    Ok(())
}
