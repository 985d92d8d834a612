use std::fs;
use std::path::{Path, PathBuf};

use cubecl::prelude::*;
use cubecl::{DiskCache, Result};

use crate::in_child;
use crate::mock::{Mock, Style};
use common::each_private_device;

/// Two builds of one program, which differ only in a function that the kernel calls.
macro_rules! build {
    ($name:ident, $amount:literal) => {
        mod $name {
            use cubecl::prelude::*;

            #[cube]
            fn step(x: u32) -> u32 {
                x + $amount
            }

            #[cube(launch)]
            fn apply(values: &mut [u32]) {
                values[0] = step(values[0]);
            }

            pub fn run(client: &ComputeClient) -> cubecl::Result<u32> {
                let mut values = client.upload(&[10])?;
                apply::launch(client, Grid::linear(1).with_units_per_cube(1), &mut values)?;
                Ok(client.download(&values)?[0])
            }
        }
    };
}

build!(first_build, 1);
build!(second_build, 2);

/// Runs both builds as a new process would.
fn run_both(device: &ComputeClient, cache: &DiskCache) -> Result<()> {
    let client = cubecl_runtime::interop::reopen(device)?;
    client.set_disk_cache(cache.clone());
    assert_eq!((first_build::run(&client)?, second_build::run(&client)?), (11, 12));
    Ok(())
}

/// How many of the two kernels were not in the cache.
fn compilations(cache: &DiskCache) -> usize {
    let mock = Mock::new(Style::Cuda);
    run_both(&mock.client().unwrap(), cache).unwrap();
    mock.assert_promises_kept();
    mock.world().compilations
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

const DAMAGES: [fn(Vec<u8>) -> Vec<u8>; 4] = [
    |_| Vec::new(),
    |bytes| bytes[..bytes.len() / 2].into(),
    |bytes| vec![0x5a; bytes.len()],
    |mut bytes| {
        *bytes.last_mut().unwrap() ^= 1;
        bytes
    },
];

fn damage_all(folder: &Path, damage: fn(Vec<u8>) -> Vec<u8>) {
    for path in files(folder) {
        fs::write(&path, damage(fs::read(&path).unwrap())).unwrap();
    }
}

#[test]
fn a_second_process_compiles_nothing_unless_the_files_are_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path());
    assert_eq!([0; 2].map(|_| compilations(&cache)), [2, 0]);
    for damage in DAMAGES {
        damage_all(folder.path(), damage);
        assert_eq!([0; 2].map(|_| compilations(&cache)), [2, 0]);
    }
    // A sound file under another's name is no better.
    let [from, to] = &files(folder.path())[..] else { panic!("expected two files") };
    fs::copy(from, to).unwrap();
    assert_eq!(compilations(&cache), 1);
    assert_eq!([0; 2].map(|_| compilations(&DiskCache::off())), [2, 2]);
}

#[test]
fn on_real_devices_a_shared_or_damaged_cache_gives_right_results() {
    each_private_device(|client| {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::at(folder.path());
        (0..2).try_for_each(|_| run_both(client, &cache))?;
        damage_all(folder.path(), DAMAGES[1]);
        run_both(client, &cache)
    });
}

#[test]
fn an_unwritable_cache_costs_only_time() {
    // Permissions would not stop a test that runs as root.
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!([0; 2].map(|_| compilations(&DiskCache::at(file.path().join("cache")))), [2, 2]);

    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path());
    compilations(&cache);
    for path in files(folder.path()) {
        fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).unwrap();
    }
    assert_eq!((compilations(&cache), files(folder.path()).len()), (2, 2));
}

#[test]
fn the_bound_evicts_old_entries_and_no_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path());
    compilations(&cache);
    let bytes: u64 = files(folder.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
    damage_all(folder.path(), DAMAGES[2]);
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, vec![0; 1 << 20]).unwrap();
    compilations(&cache.clone().with_max_bytes(bytes - 1));
    assert!(notes.exists());
    assert_eq!((files(folder.path()).len(), compilations(&cache)), (2, 1));
}

#[test]
fn processes_fill_one_cache_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    let fill = || {
        if in_child(&[("CUBECL_CACHE", folder.path().as_os_str())]).is_none() {
            (0..10).for_each(|_| _ = compilations(&DiskCache::from_env().with_max_bytes(0)));
            compilations(&DiskCache::from_env());
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            std::thread::Builder::new().name(name.clone()).spawn_scoped(scope, fill).unwrap();
        }
    });
    assert!(files(folder.path()).iter().all(|path| path.extension().unwrap() == "cubecl"));
    compilations(&DiskCache::at(folder.path()));
}

#[test]
fn the_environment_switches_the_cache_off() {
    if in_child(&[("CUBECL_CACHE", "off".as_ref())]).is_none() {
        assert_eq!(DiskCache::from_env().folder(), None);
    }
}
