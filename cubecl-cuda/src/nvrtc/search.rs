//! Where NVRTC may be.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The library's file names, newest first.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

/// The folders that hold libraries, within a toolkit or a folder that pip installed into.
const LIBRARY_FOLDERS: &[&str] = &[
    "",
    "lib64",
    "lib",
    "bin/x64",
    "bin",
    "nvidia/cu13/lib",
    "nvidia/cu13/bin/x86_64",
    "nvidia/cuda_nvrtc/lib",
    "nvidia/cuda_nvrtc/bin",
];

/// What to try loading, best first: the user's choice, the loader's, and then the usual places.
/// Folders are searched only when the iterator gets to them.
pub(super) fn candidates(
    variable: impl Fn(&str) -> Option<OsString>,
) -> impl Iterator<Item = PathBuf> {
    let folders = move |names: &[&str]| -> Vec<PathBuf> {
        let values = names.iter().filter_map(|name| variable(name));
        // A relative folder would load code from wherever the program happens to run.
        let paths = values.flat_map(|value| std::env::split_paths(&value).collect::<Vec<_>>());
        paths.filter(|path| path.is_absolute()).collect()
    };
    let chosen = folders(&["CUDA_PATH", "CUDA_HOME"]);
    let usual = core::iter::once_with(move || {
        let mut prefixes = folders(&["VIRTUAL_ENV", "CONDA_PREFIX"]);
        let mut roots = [prefixes.clone(), folders(&["PYTHONPATH"])].concat();
        prefixes.extend(folders(&["HOME"]).iter().map(|home| home.join(".local")));
        if cfg!(unix) {
            prefixes.extend(["/usr/local", "/usr"].map(PathBuf::from));
            roots.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
            roots.extend(entries(Path::new("/usr/local"), "cuda-"));
        }
        for programs in folders(&["ProgramFiles"]) {
            roots.extend(entries(&programs.join("NVIDIA GPU Computing Toolkit/CUDA"), "v"));
        }
        roots.extend(prefixes.iter().flat_map(|prefix| python_packages(prefix)));
        roots
    });
    libraries_in(chosen).chain(NAMES.iter().map(PathBuf::from)).chain(usual.flat_map(libraries_in))
}

fn python_packages(prefix: &Path) -> Vec<PathBuf> {
    let mut libraries = entries(&prefix.join("lib"), "python3");
    libraries.push(prefix.join("Lib"));
    libraries
        .iter()
        .flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")])
        .collect()
}

fn libraries_in(roots: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    roots
        .into_iter()
        .flat_map(|root| LIBRARY_FOLDERS.iter().map(move |folder| root.join(folder)))
        .flat_map(|folder| NAMES.iter().map(move |name| folder.join(name)))
        .filter(|path| path.is_file())
}

/// The entries of a folder whose names start with `prefix`, highest version first.
fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let matching = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn cuda_path_comes_before_the_loader_and_pip_after_it() {
        let root = tempfile::tempdir().unwrap();
        let toolkit = root.path().join("toolkit/lib64/libnvrtc.so.12");
        let wheel = root.path().join("venv/lib/python3.12/site-packages/nvidia/cu13/lib");
        let wheel = wheel.join("libnvrtc.so.13");
        for file in [&toolkit, &wheel] {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let found = candidates(|name| match name {
            "CUDA_PATH" => Some(root.path().join("toolkit").into()),
            "VIRTUAL_ENV" => Some(root.path().join("venv").into()),
            _ => None,
        });
        let found: Vec<_> =
            found.filter(|path| path.starts_with(&root) || path.is_relative()).collect();
        assert_eq!(found[..2], [toolkit, "libnvrtc.so.13".into()]);
        assert_eq!(found[1 + NAMES.len()..], [wheel]);
    }
}
