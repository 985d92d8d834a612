//! Compiled kernels and tuning results that outlive the process.
//!
//! An entry is one file, named after a hash of its key: a checksum of that name and the contents,
//! then the contents. It is published by a rename, so no reader sees a part of one.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::Xxh3;

use crate::setting;

const EXTENSION: &str = "cubecl";
const PARTIAL_EXTENSION: &str = "cubecl-part";
const DEFAULT_MAX_BYTES: u64 = 512 << 20;
/// A partial file of this age was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

/// Where compiled kernels and tuning results are kept between runs.
///
/// Any number of processes may share a folder. A damaged or unwritable one costs only time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiskCache {
    folder: Option<PathBuf>,
    max_bytes: u64,
}

impl DiskCache {
    /// What a device starts with: the folder that `CUBECL_CACHE` names, no cache if that is `off`,
    /// and otherwise `cubecl` in the platform's cache folder.
    pub fn from_env() -> Self {
        let folder = match setting("CUBECL_CACHE") {
            Some(value) if value.eq_ignore_ascii_case("off") || value == "0" => None,
            Some(folder) => Some(folder.into()),
            None => platform_folder().map(|folder| folder.join("cubecl")),
        };
        Self { folder, ..Self::off() }
    }

    /// A cache in this folder, which is made when it is first needed.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..Self::off() }
    }

    /// No cache.
    pub fn off() -> Self {
        Self { folder: None, max_bytes: DEFAULT_MAX_BYTES }
    }

    /// The cache with another bound than 512 MiB. Past it, the least recently used entries go.
    #[must_use]
    pub fn with_max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// The folder, unless the cache is off.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    fn locate(&self, key: &[&str]) -> Option<(PathBuf, u128)> {
        let parts = [env!("CARGO_PKG_VERSION")].into_iter().chain(key.iter().copied());
        let name = hash(parts.map(str::as_bytes));
        Some((self.folder()?.join(format!("{name:032x}.{EXTENSION}")), name))
    }

    pub(crate) fn get(&self, key: &[&str]) -> Option<Vec<u8>> {
        let (path, name) = self.locate(key)?;
        let file = fs::read(&path).ok()?;
        let (stored, contents) = file.split_first_chunk()?;
        if *stored != checksum(name, contents) {
            tracing::warn!(?path, "ignoring a damaged cache file");
            return None;
        }
        // The time of last change stands for the time of last use.
        let _ = File::options()
            .append(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(contents.to_vec())
    }

    pub(crate) fn put(&self, key: &[&str], contents: &[u8]) {
        let (Some(folder), Some((path, name))) = (self.folder(), self.locate(key)) else { return };
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (process, number) = (std::process::id(), NEXT.fetch_add(1, Relaxed));
        let partial = path.with_extension(format!("{process}-{number}.{PARTIAL_EXTENSION}"));
        let outcome = fs::create_dir_all(folder)
            .and_then(|()| fs::write(&partial, [&checksum(name, contents), contents].concat()))
            .and_then(|()| fs::rename(&partial, &path))
            .and_then(|()| self.evict(folder));
        if let Err(error) = outcome {
            tracing::warn!(?path, %error, "cannot write to the disk cache");
            let _ = fs::remove_file(partial);
        }
    }

    /// Removes entries, and no other files, until the rest fit.
    fn evict(&self, folder: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)?.flatten() {
            let path = entry.path();
            let Ok((used, bytes)) = entry.metadata().and_then(|m| Ok((m.modified()?, m.len())))
            else {
                continue;
            };
            let extension = path.extension().unwrap_or_default();
            if extension == EXTENSION {
                entries.push((used, bytes, path));
            } else if extension == PARTIAL_EXTENSION
                && used.elapsed().is_ok_and(|age| age > ABANDONED)
            {
                let _ = fs::remove_file(path);
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}

fn checksum(name: u128, contents: &[u8]) -> [u8; 16] {
    hash([&name.to_le_bytes(), contents]).to_le_bytes()
}

fn platform_folder() -> Option<PathBuf> {
    let folder = |name| setting(name).map(PathBuf::from).filter(|path| path.is_absolute());
    if cfg!(windows) {
        folder("LOCALAPPDATA")
    } else if cfg!(target_os = "macos") {
        Some(folder("HOME")?.join("Library/Caches"))
    } else {
        folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))
    }
}
