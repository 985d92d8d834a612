//! Runs a broken kernel and its mended twin.

use std::fmt::Debug;

use cubecl::prelude::*;
use cubecl::{CheckKind, CheckReport, ComputeClient, Error, Result};

/// What the checker should say of the broken kernel.
pub struct Expect {
    kind: CheckKind,
    device: &'static str,
    variable: Option<&'static str>,
    element: Option<u64>,
    units: Vec<(u32, u32)>,
}

pub fn expect(kind: CheckKind) -> Expect {
    Expect { kind, device: "cpu-check", variable: None, element: None, units: Vec::new() }
}

pub fn grid(cubes: u32, units: u32) -> Grid {
    Grid::new(CubeCount::new_1d(cubes), CubeDim::new_1d(units))
}

/// Launches a kernel that takes only an output, a buffer of `$len` zeros, and downloads that.
macro_rules! with_output {
    ($kernel:ident, $grid:expr, $len:expr) => {
        |client: &cubecl::ComputeClient, mended: bool| {
            let mut output = client.zeros($len)?;
            $kernel::launch(client, $grid, &mut output, mended)?;
            client.download(&output)
        }
    };
}
pub(crate) use with_output;

/// Asserts that a line of a test has the comment `//~ mark`.
#[track_caller]
pub fn assert_marked(file: &str, line: u32, mark: &str) {
    let source = std::fs::read_to_string(file).unwrap_or_else(|_| panic!("no file {file}"));
    let mut lines = source.lines().skip(line as usize - 1);
    let own = lines.next().unwrap();
    // rustfmt moves a comment after a brace to the next line.
    let text = lines.next().filter(|next| next.trim().starts_with("//~")).unwrap_or(own);
    let marks = text.split_once("//~ ").map_or("", |(_, marks)| marks);
    assert!(marks.split(", ").any(|own| own == mark), "{file}:{line} is no `{mark}`: {own}");
}

/// For `scripts/sanitize.py`: if `CUBECL_SANITIZE` is `broken` or `mended`, runs only that twin, on
/// the default device.
pub fn run_for_sanitizer<T>(run: impl Fn(&ComputeClient, bool) -> Result<T>) -> bool {
    let Ok(twin) = std::env::var("CUBECL_SANITIZE") else { return false };
    let client = cubecl::default_client().unwrap();
    let outcome = run(&client, twin == "mended");
    // A download waits only for an event, after which a tool may still hold findings back.
    #[cfg(feature = "cuda")]
    if let Ok(context) = cubecl::cuda::context(&client) {
        _ = context.synchronize();
    }
    assert!(twin == "broken" || outcome.is_ok());
    true
}

impl Expect {
    pub fn on(self, variable: &'static str, element: u64) -> Self {
        Self { variable: Some(variable), element: Some(element), ..self }
    }

    /// Adds the cube's x and the unit of the next access.
    pub fn by(mut self, cube: u32, unit: u32) -> Self {
        self.units.push((cube, unit));
        self
    }

    pub fn device(self, device: &'static str) -> Self {
        Self { device, ..self }
    }

    /// `run` launches the mended kernel if its second argument is true, and gives the results.
    #[track_caller]
    pub fn check<T: PartialEq + Debug>(
        self,
        run: impl Fn(&ComputeClient, bool) -> Result<Vec<T>>,
        mended_result: impl IntoIterator<Item = T>,
    ) -> Option<CheckReport> {
        if run_for_sanitizer(&run) {
            return None;
        }
        let client = cubecl::client(self.device).unwrap();
        let Error::Check(report) = run(&client, false).expect_err("the fault went unseen") else {
            panic!("not the checker's error: {:?}", run(&client, false));
        };
        println!("{report}");
        let units = report.accesses.iter().map(|access| (access.cube[0], access.unit));
        assert_eq!(
            (report.kind, report.variable.as_deref(), report.element, Vec::from_iter(units)),
            (self.kind, self.variable, self.element, self.units)
        );
        for access in &report.accesses {
            assert_marked(access.file, access.line, &access.kind.to_string());
        }
        for _ in 0..3 {
            assert_eq!(run(&client, false), Err(Error::Check(report.clone())));
        }
        assert_eq!(run(&client, true), Ok(Vec::from_iter(mended_result)));
        Some(*report)
    }
}
