//! NVIDIA's run-time compiler. It is bound here because cudarc loads it only from the loader's path.

mod search;

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::{null, null_mut};
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use libloading::Library;

use crate::driver::Version;

const OLDEST: Version = Version { major: 12, minor: 0 };

/// The compiler recurses over expressions and regions, further than a Rust thread's stack allows.
const STACK_BYTES: usize = 64 << 20;

type Program = *mut c_void;
type Strings = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// A loaded library. Every function gives 0 on success.
pub(crate) struct Nvrtc {
    version: Version,
    architectures: Vec<c_int>,
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
    ptx: (GetSize, GetBytes),
    _libraries: (Library, Option<Library>),
}

impl Nvrtc {
    /// Finds a compiler for an architecture such as 90, whose output a driver can load. One that
    /// knows the architecture is preferred. The error says what is missing and how to get it.
    pub fn find(architecture: u32, driver: Option<Version>) -> Result<&'static Self, String> {
        let (mut unfit, mut too_old) = (Vec::new(), None);
        for path in search::candidates(|name| std::env::var_os(name)) {
            match Self::load_once(&path) {
                Ok(nvrtc) => {
                    match objection(nvrtc.version, &nvrtc.architectures, architecture, driver) {
                        Some(objection) => unfit.push(format!("{} {objection}", path.display())),
                        None if nvrtc.fallback(architecture).is_none() => return Ok(nvrtc),
                        None => too_old = too_old.or(Some(nvrtc)),
                    }
                }
                Err(error) if path.is_absolute() => {
                    unfit.push(format!("{} cannot be loaded: {error}", path.display()));
                }
                Err(_) => {}
            }
        }
        too_old.ok_or_else(|| missing(&unfit, driver))
    }

    /// What to compile for, if the compiler is older than a card and does not know it.
    pub fn fallback(&self, architecture: u32) -> Option<String> {
        fallback(&self.architectures, architecture)
    }

    /// Libraries stay loaded, since other threads may be inside them at any time.
    fn load_once(path: &Path) -> Result<&'static Self, libloading::Error> {
        static LOADED: Mutex<Vec<(PathBuf, &Nvrtc)>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, nvrtc)) = loaded.iter().find(|(known, _)| known == path) {
            return Ok(nvrtc);
        }
        let nvrtc = Box::leak(Box::new(Self::load(path)?));
        loaded.push((path.into(), nvrtc));
        Ok(nvrtc)
    }

    fn load(path: &Path) -> Result<Self, libloading::Error> {
        type GetInts = unsafe extern "C" fn(*mut c_int) -> c_int;
        type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        // SAFETY: a library with this name is NVRTC, whose functions have these signatures in
        // `nvrtc.h`. The pointers are stored beside the library, and `architectures` has the length
        // that NVRTC asked for.
        unsafe {
            let library = Library::new(path)?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.get::<GetVersion>("nvrtcVersion")?(&mut major, &mut minor);
            library.get::<GetInts>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count.max(0) as usize];
            library.get::<GetInts>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            // NVRTC opens its second half by bare name, which finds it if it is already loaded.
            let builtins = Library::new(path.with_file_name(match cfg!(windows) {
                true => format!("nvrtc-builtins64_{major}{minor}.dll"),
                false => format!("libnvrtc-builtins.so.{major}.{minor}"),
            }));
            Ok(Self {
                version: Version { major, minor },
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                ptx: (*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
                _libraries: (library, builtins.ok()),
            })
        }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The options for an architecture such as `sm_90a`.
    pub fn options(&self, architecture: &str) -> Vec<String> {
        let since = |major, minor| self.version >= Version { major, minor };
        let options = [
            (true, &*format!("--gpu-architecture={architecture}")),
            (true, "--std=c++17"),
            (true, "--device-int128"),
            (true, "--generate-line-info"),
            (true, "--ptxas-options=--verbose"),
            // Both save time: the first skips unused built-ins, the second a cache beneath our own.
            (since(12, 4), "--minimal"),
            (since(12, 9), "--no-cache"),
        ];
        options.iter().filter(|(applies, _)| *applies).map(|&(_, option)| option.into()).collect()
    }

    /// Gives the cubin, or the PTX for a virtual architecture, and the compiler's log. The error is
    /// the log alone.
    pub fn compile(&self, source: &str, options: &[String]) -> Result<(Vec<u8>, String), String> {
        std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().name("nvrtc".into()).stack_size(STACK_BYTES);
            match builder.spawn_scoped(scope, || self.compile_here(source, options)) {
                Ok(thread) => thread.join().unwrap_or_else(|_| Err("NVRTC's thread died".into())),
                Err(_) => self.compile_here(source, options),
            }
        })
    }

    fn compile_here(&self, source: &str, options: &[String]) -> Result<(Vec<u8>, String), String> {
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let source = c_string(source)?;
        let options =
            options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, each output has the size that NVRTC gave for it,
        // and the program is used only between its creation and its destruction.
        let (status, log, binary) = unsafe {
            let name = c"kernel.cu".as_ptr();
            let status = (self.create)(&mut program, source.as_ptr(), name, 0, null(), null());
            if status != 0 {
                return Err(format!("nvrtcCreateProgram gave error {status}"));
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let get = |(get_size, get_bytes): (GetSize, GetBytes)| {
                let mut size = 0;
                get_size(program, &mut size);
                let mut bytes = vec![0; size];
                if size > 0 && get_bytes(program, bytes.as_mut_ptr()) == 0 { bytes } else { vec![] }
            };
            let (log, cubin) = (get(self.log), get(self.cubin));
            let binary = if cubin.is_empty() { get(self.ptx) } else { cubin };
            (self.destroy)(&mut program);
            (status, log, binary)
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        if status != 0 || binary.is_empty() {
            return Err(format!("NVRTC {} gave error {status}\n{}", self.version, log.trim_end()));
        }
        Ok((binary, log.into_owned()))
    }
}

/// A card runs the cubins of its major version's first architecture, and its driver compiles the PTX
/// of any earlier one. Later minor versions are left out, since some are only for embedded cards.
fn fallback(known: &[c_int], architecture: u32) -> Option<String> {
    let card = architecture as c_int;
    let base = known.iter().filter(|&&base| base % 10 == 0 && base < card).max()?;
    let kind = if base / 10 == card / 10 { "sm" } else { "compute" };
    (!known.contains(&card)).then(|| format!("{kind}_{base}"))
}

/// Why a compiler will not do.
fn objection(
    version: Version,
    architectures: &[c_int],
    architecture: u32,
    driver: Option<Version>,
) -> Option<String> {
    let reason = match driver {
        _ if version < OLDEST => format!("and {OLDEST} is the oldest that works"),
        // A driver loads the cubins of any minor version of its own major one.
        Some(driver) if driver.major < version.major => {
            format!("too new for the driver, which supports CUDA {driver} (or update the driver)")
        }
        // With no card at hand, the caller has asked for this very architecture.
        Some(_) if fallback(architectures, architecture).is_some() => return None,
        _ if !architectures.contains(&(architecture as c_int)) => {
            format!("which cannot compile for sm_{architecture}")
        }
        _ => return None,
    };
    Some(format!("is version {version}, {reason}"))
}

fn missing(unfit: &[String], driver: Option<Version>) -> String {
    let (toolkit, wheel) = match driver {
        Some(Version { major: ..13, .. }) => (12, "nvidia-cuda-nvrtc-cu12"),
        _ => (13, "'nvidia-cuda-nvrtc==13.*'"),
    };
    let problem = match unfit {
        [] => "NVRTC, NVIDIA's run-time compiler, was not found".into(),
        _ => format!("no NVRTC that was found will do: {}", unfit.join("; ")),
    };
    format!(
        "{problem}. Install the latest CUDA {toolkit} toolkit, or run `pip install {wheel}`. \
         If it is in an unusual folder, name that in CUDA_PATH"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(major: c_int, minor: c_int) -> Version {
        Version { major, minor }
    }

    #[test]
    fn a_compiler_must_suit_the_driver_and_the_card() {
        let judge = |nvrtc, card, driver| objection(nvrtc, &[80, 90], card, Some(driver));
        assert_eq!(judge(version(12, 9), 90, version(12, 2)), None);
        assert_eq!(judge(version(12, 0), 80, version(13, 0)), None);
        assert!(judge(version(13, 0), 90, version(12, 8)).unwrap().contains("update the driver"));
        assert_eq!(judge(version(12, 4), 120, version(13, 0)), None);
        assert!(judge(version(12, 4), 75, version(13, 0)).unwrap().contains("sm_75"));
        assert!(objection(version(12, 4), &[80, 90], 120, None).unwrap().contains("sm_120"));
        assert!(judge(version(11, 8), 80, version(12, 0)).unwrap().contains("oldest"));
    }

    #[test]
    fn a_newer_card_gets_an_earlier_cubin_or_ptx() {
        let choose = |card| fallback(&[75, 80, 86, 90, 100, 101, 120], card);
        assert_eq!([75, 86, 120].map(choose), [None, None, None]);
        let chosen = [89, 103, 110, 121, 130].map(|card| choose(card).unwrap());
        assert_eq!(chosen, ["sm_80", "sm_100", "compute_100", "sm_120", "compute_120"]);
    }

    #[test]
    fn the_remedy_suits_the_driver() {
        assert!(missing(&[], Some(version(12, 4))).contains("pip install nvidia-cuda-nvrtc-cu12"));
        assert!(missing(&[], Some(version(13, 0))).contains("CUDA 13 toolkit"));
    }
}
