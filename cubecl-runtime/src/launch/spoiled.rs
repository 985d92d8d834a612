//! Launches on memory that may be spoiled.
//!
//! A kernel that writes spoiled elements and reads none may or may not replace them all. To find
//! out, they get a pattern before the launch, and those that hold something else afterwards were
//! replaced.

use core::ops::Range;

use super::Argument;
use crate::kernels::Loaded;
use crate::memory::Region;
use crate::queue::{CHUNK, Mode, Sources, State};
use crate::{ComputeClient, Result, lock};

/// A buffer that the kernel does not read, with spoiled bytes in it.
struct Output<'a> {
    region: Region<'a>,
    element_bytes: u64,
    spoiled: Runs,
    sources: Sources,
}

/// Disjoint runs of a block's bytes, in rising order.
type Runs = Vec<Range<u64>>;

/// Queues `launch`, whose kernel's buffers come first in `uses`.
#[cold]
pub(super) fn submit(
    client: &ComputeClient,
    kernel: &Loaded,
    mut uses: Vec<Argument<'_>>,
    launch: &dyn Fn(&mut State) -> Result<()>,
) -> Result<()> {
    let mut written = Vec::new();
    for ((region, mode), buffer) in uses.iter_mut().zip(&kernel.buffers) {
        if *mode == Mode::Update && !buffer.is_read {
            *mode = Mode::Write;
            written.push((*region, buffer.element_bytes));
        }
    }
    let outputs = || written.iter().filter_map(|&(region, size)| Output::find(region, size));
    let (queue, pool) = (client.queue(), &client.device.pool);
    let run = || pool.retry_after_trim(|| queue.submit_kernels(&uses, launch));
    let is_spoiled =
        |(region, mode): &Argument| mode.reads() && region.sources().known_fault().is_err();
    if outputs().next().is_none() || uses.iter().any(is_spoiled) {
        return run().map(drop);
    }

    let _repairing = lock(&client.device.repairing);
    let (outputs, mut results) = (Vec::from_iter(outputs()), Sources::default());
    let mut run_over = |mask| -> Result<Vec<Runs>> {
        outputs.iter().try_for_each(|output| output.fill(client, mask))?;
        results.merge(&run()?);
        outputs.iter().map(|output| output.unchanged(client, mask)).collect()
    };
    let mut left = run_over(0)?;
    // A kernel can write the pattern by chance, but not its inverse too.
    let can_repeat = !kernel.info.prints && uses.iter().all(|(_, mode)| *mode != Mode::Update);
    if can_repeat && left.iter().any(|runs| !runs.is_empty()) {
        left = left.iter().zip(run_over(0xff)?).map(|(a, b)| intersection(a, &b)).collect();
    }
    results.examine()?;
    if results.known_fault().is_err() {
        return Ok(());
    }
    for (Output { region, sources, .. }, left) in outputs.iter().zip(left) {
        let (bytes, taint) = (region.bytes(), &mut lock(&region.block().usage).taint);
        taint.forget(bytes.start..left.first().map_or(bytes.end, |run| run.start), sources);
        taint.forget(left.last().map_or(bytes.end, |run| run.end)..bytes.end, sources);
    }
    Ok(())
}

impl<'a> Output<'a> {
    fn find(region: Region<'a>, element_bytes: u64) -> Option<Self> {
        let (spoiled, sources) = lock(&region.block().usage).taint.spoiled(region.bytes());
        (!spoiled.is_empty()).then_some(Self { region, element_bytes, spoiled, sources })
    }

    /// The spoiled bytes, cut between elements into parts that are small enough for the host.
    fn parts(&self) -> impl Iterator<Item = Range<u64>> {
        let chunk = CHUNK as u64;
        self.spoiled.iter().flat_map(move |run| {
            let starts = (run.start - run.start % chunk..run.end).step_by(CHUNK);
            starts.map(move |start| start.max(run.start)..(start + chunk).min(run.end))
        })
    }

    fn fill(&self, client: &ComputeClient, mask: u8) -> Result<()> {
        self.parts().try_for_each(|part| {
            let bytes = Vec::from_iter(part.clone().map(|at| pattern(at) ^ mask));
            let written = client.write_bytes_as(self.region.at(part.clone()), &bytes, Mode::Write);
            // Another thread may have replaced these bytes just before.
            lock(&self.region.block().usage).taint.add(part, &self.sources);
            written
        })
    }

    /// The elements that still hold the pattern.
    fn unchanged(&self, client: &ComputeClient, mask: u8) -> Result<Runs> {
        let mut runs = Runs::new();
        for part in self.parts() {
            let mut bytes = vec![0; (part.end - part.start) as usize];
            client.read_in_chunks(self.region.at(part.clone()), &mut bytes)?;
            let mut start = part.start;
            while start < part.end {
                let end = (start + 1).next_multiple_of(self.element_bytes).min(part.end);
                if (start..end).all(|at| bytes[(at - part.start) as usize] == pattern(at) ^ mask) {
                    match runs.last_mut() {
                        Some(last) if last.end == start => last.end = end,
                        _ => runs.push(start..end),
                    }
                }
                start = end;
            }
        }
        Ok(runs)
    }
}

/// The byte for a position in a block: the top of a multiplicative hash.
fn pattern(at: u64) -> u8 {
    ((at + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
}

fn intersection(mut a: &[Range<u64>], mut b: &[Range<u64>]) -> Runs {
    let mut both = Runs::new();
    while let (Some(first), Some(second)) = (a.first(), b.first()) {
        let common = first.start.max(second.start)..first.end.min(second.end);
        both.extend((!common.is_empty()).then_some(common));
        if first.end < second.end { a = &a[1..] } else { b = &b[1..] }
    }
    both
}
