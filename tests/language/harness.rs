//! Runs a function as plain Rust and as a kernel, on the same inputs, and compares.

use cubecl::prelude::*;

use cubecl::{BufferElement, Error, Feature};

use common::{each_device, note};

const SAMPLES: usize = 4096;
const EDGES: [u32; 12] = [
    0,
    1,
    2,
    42,
    255,
    0x7fff_ffff,
    0x8000_0000,
    0x4f80_0000,
    0x7f80_0000,
    0x7fc0_0000,
    0xcf00_0001,
    u32::MAX,
];

type Words = Buffer<u32>;
type Launch = fn(&ComputeClient, &Words, &Words, &Words, &mut Words) -> cubecl::Result<()>;

/// Makes a test of each `#[cube] fn(a: u32, b: u32, xs: &[u32]) -> u32`. There are eight `xs`.
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        mod cases {$(
            mod $name {
                use cubecl::prelude::*;

                #[cube(launch)]
                fn kernel(a: &[u32], b: &[u32], xs: &[u32], out: &mut [u32]) {
                    let i = ABSOLUTE_POS;
                    if i < out.len() {
                        out[i] = super::super::$name(a[i], b[i], &xs[i * 8..(i + 1) * 8]);
                    }
                }

                #[test]
                fn matches_the_host() {
                    crate::harness::compare(super::super::$name, |client, a, b, xs, out| {
                        kernel::launch(client, Grid::linear(out.len()), a, b, xs, out)
                    });
                }
            }
        )*}
    };
}

/// `a`, `b`, and eight of `xs` per sample.
pub type Inputs = (Vec<u32>, Vec<u32>, Vec<u32>);

/// Every pair of edge values, then pseudo-random words.
fn inputs() -> Inputs {
    let mut state = 0x9e37_79b9_u32;
    let mut random = std::iter::repeat_with(move || {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        state
    });
    let a = EDGES.iter().flat_map(|&a| [a; EDGES.len()]).chain(&mut random).take(SAMPLES).collect();
    let b = EDGES.repeat(EDGES.len()).into_iter().chain(&mut random).take(SAMPLES).collect();
    (a, b, random.take(SAMPLES * 8).collect())
}

pub fn compare(host: fn(u32, u32, &[u32]) -> u32, launch: Launch) {
    compare_on(inputs(), host, launch);
}

pub fn compare_on((a, b, xs): Inputs, host: fn(u32, u32, &[u32]) -> u32, launch: Launch) {
    let expected: Vec<_> = (0..a.len()).map(|i| host(a[i], b[i], &xs[i * 8..][..8])).collect();
    each_device(|client| {
        let mut out = client.zeros::<u32>(a.len())?;
        let (a_words, b_words) = (client.upload(&a)?, client.upload(&b)?);
        match launch(client, &a_words, &b_words, &client.upload(&xs)?, &mut out) {
            Err(error)
                if error.to_string().contains("Int64")
                    && !has(client, Feature::Int64, "a case") =>
            {
                return Ok(());
            }
            outcome => outcome?,
        }
        for (i, actual) in client.download(&out)?.into_iter().enumerate() {
            assert_eq!(
                actual,
                expected[i],
                "a = {}, b = {}, xs = {:?}",
                a[i],
                b[i],
                &xs[i * 8..][..8]
            );
        }
        Ok(())
    });
}

/// One unit.
pub fn one() -> Grid {
    cubes(1, 1)
}

pub fn cubes(count: u32, units: u32) -> Grid {
    Grid::new(CubeCount::new_1d(count), CubeDim::new_1d(units))
}

/// What a launch writes to `len` zeros.
pub fn output<T: BufferElement>(
    client: &ComputeClient,
    len: usize,
    launch: impl FnOnce(&mut Buffer<T>) -> cubecl::Result<()>,
) -> cubecl::Result<Vec<T>> {
    let mut buffer = client.zeros(len)?;
    launch(&mut buffer)?;
    client.download(&buffer)
}

/// Whether a device has a feature. If not, says that `what` is not tested there.
pub fn has(client: &ComputeClient, feature: Feature, what: &str) -> bool {
    let supports = client.info().supports(feature);
    if !supports {
        note(format_args!("{what} did not run on {}, which lacks {feature:?}", client.info().id));
    }
    supports
}

/// Asserts that a launch was refused for this cause, on the line of `source` that has this marker.
#[track_caller]
pub fn assert_refused(outcome: cubecl::Result<()>, source: &str, marker: &str, cause: &str) {
    let Err(Error::KernelRefused { message, line, .. }) = outcome else {
        panic!("{marker}: {outcome:?}");
    };
    assert!(message.contains(cause), "{marker}: {message}");
    assert_eq!(line, marked_line(source, marker), "{marker}");
}

/// The number of the one line of a source file that ends in `// marker`.
pub fn marked_line(source: &str, marker: &str) -> u32 {
    let ending = format!("// {marker}");
    let lines =
        Vec::from_iter((1..).zip(source.lines()).filter(|(_, line)| line.ends_with(&ending)));
    assert_eq!(lines.len(), 1, "lines marked `{marker}`");
    lines[0].0
}
