//! Lists each device with its features and limits, and says why any back end is unavailable.

fn main() {
    for device in cubecl::devices() {
        let limits = &device.limits;
        println!("{device}");
        println!("  driver      {}", device.driver);
        println!("  features    {:?}", device.features);
        if let Some((major, minor)) = device.compute_capability {
            println!("  capability  {major}.{minor}");
        }
        if let Some(count) = limits.multiprocessors {
            println!("  processors  {count}");
        }
        if let Some(bytes) = limits.total_memory_bytes {
            println!("  memory      {}", size(bytes));
        }
        println!("  usize       {} bits", device.address.bits());
        println!(
            "  cube        {} units, {} shared",
            limits.max_units_per_cube,
            size(limits.max_shared_bytes)
        );
        match (limits.min_plane_size, limits.max_plane_size) {
            (0, _) => println!("  plane       none"),
            (min, max) if min == max => println!("  plane       {min} units"),
            (min, max) => println!("  plane       {min} to {max} units"),
        }
        println!("  grid        {:?} cubes", limits.max_cube_count);
        println!(
            "  buffer      {}, {} in one argument",
            size(limits.max_buffer_bytes),
            size(limits.max_binding_bytes)
        );
        println!();
    }
    for reason in cubecl::unavailable_backends() {
        println!("{reason}\n");
    }
    match cubecl::default_client() {
        Ok(client) => println!("The default is {}.", client.info()),
        Err(error) => println!("There is no default: {error}"),
    }
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(4);
    format!(
        "{:.1} {}",
        bytes as f64 / 1024f64.powi(power as i32),
        ["B", "KiB", "MiB", "GiB", "TiB"][power]
    )
}
