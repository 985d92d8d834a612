//! Which launches a block's bytes descend from, so that a panic in one spoils them.
//!
//! A launch that panics spoils what its queue's kernels write from then until the epoch ends. So
//! it is enough to know the latest launch of each epoch that some bytes descend from. A command
//! gives what it writes the sources of all that it reads, and a download asks about those alone.

use core::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::faults::Epoch;
use crate::{Error, Result};

/// Past this many extents in a block, neighbours are merged. That is conservative: sound bytes may
/// then count as spoiled, but never the reverse.
const MAX_EXTENTS: usize = 32;

/// The launches of an epoch, up to a serial.
#[derive(Clone)]
struct Source {
    epoch: Arc<Epoch>,
    serial: u64,
}

impl Source {
    fn is_known_sound(&self) -> bool {
        self.epoch.has_examined(self.serial) && self.known_fault().is_none()
    }

    fn known_fault(&self) -> Option<&Error> {
        self.epoch.fault_by(self.serial)
    }
}

/// At most one source for each epoch, ordered by the epochs' addresses.
#[derive(Clone, Default)]
pub(crate) struct Sources(SmallVec<[Source; 1]>);

impl Sources {
    pub(super) fn one(epoch: &Arc<Epoch>, serial: u64) -> Self {
        Self(SmallVec::from_buf([Source { epoch: epoch.clone(), serial }]))
    }

    /// A source of its own, which has failed with this error.
    pub fn failed(error: Error) -> Self {
        Self::one(&Epoch::failed(error), 0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find(&self, epoch: &Arc<Epoch>) -> Result<usize, usize> {
        self.0.binary_search_by_key(&Arc::as_ptr(epoch), |source| Arc::as_ptr(&source.epoch))
    }

    pub fn merge(&mut self, other: &Self) {
        self.prune();
        self.extend(other);
    }

    fn extend(&mut self, other: &Self) {
        for source in other.0.iter().filter(|source| !source.is_known_sound()) {
            match self.find(&source.epoch) {
                Ok(at) => self.0[at].serial = self.0[at].serial.max(source.serial),
                Err(at) => self.0.insert(at, source.clone()),
            }
        }
    }

    /// Drops the sources that are known to be sound, and all but one of those that have panicked,
    /// since a download reports only one.
    fn prune(&mut self) {
        let mut has_panic = false;
        self.0.retain(|source| match source.known_fault() {
            Some(_) if source.epoch.has_queue() => !core::mem::replace(&mut has_panic, true),
            _ => !source.is_known_sound(),
        });
    }

    pub(super) fn drop_epoch(&mut self, epoch: &Arc<Epoch>) {
        self.0.retain(|source| !Arc::ptr_eq(&source.epoch, epoch));
    }

    /// Drops those that are known to have failed, and gives the fault of one.
    pub(super) fn take_fault(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        self.0.retain(|source| match source.known_fault() {
            Some(error) => {
                outcome = Err(error.clone());
                false
            }
            None => !source.is_known_sound(),
        });
        outcome
    }

    fn includes(&self, source: &Source) -> bool {
        self.find(&source.epoch).is_ok_and(|at| self.0[at].serial >= source.serial)
    }

    /// A fault that has been found in one of them.
    pub fn known_fault(&self) -> Result<()> {
        self.0.iter().find_map(Source::known_fault).cloned().map_or(Ok(()), Err)
    }

    /// Waits until it is known of each whether it failed.
    pub fn examine(&self) -> Result<()> {
        self.0.iter().try_for_each(|source| source.epoch.examine_up_to(source.serial))
    }

    /// A fault in one of them, waiting for those that have not been examined.
    pub fn fault(&self) -> Result<()> {
        self.examine()?;
        self.known_fault()
    }
}

#[derive(Clone)]
struct Extent {
    bytes: Range<u64>,
    sources: Sources,
}

impl Extent {
    fn absorb(&mut self, other: &Self) {
        self.bytes = self.bytes.start.min(other.bytes.start)..self.bytes.end.max(other.bytes.end);
        self.sources.merge(&other.sources);
    }

    fn overlap(&self, bytes: &Range<u64>) -> Range<u64> {
        self.bytes.start.max(bytes.start)..self.bytes.end.min(bytes.end)
    }
}

/// The sources of a block's bytes, as disjoint extents in rising order. Other bytes are sound.
#[derive(Default)]
pub(crate) struct Taint(SmallVec<[Extent; 1]>);

impl Taint {
    /// Whether all the block's taint, if it has any, is from this epoch.
    #[inline]
    pub(super) fn is_only_from(&self, epoch: &Arc<Epoch>) -> bool {
        self.0.iter().all(
            |extent| matches!(&extent.sources.0[..], [only] if Arc::ptr_eq(&only.epoch, epoch)),
        )
    }

    /// As [`Taint::add`] of one launch, where [`Taint::is_only_from`] holds for its epoch.
    #[inline]
    pub(super) fn add_launch(&mut self, bytes: Range<u64>, epoch: &Arc<Epoch>, serial: u64) {
        match &mut self.0[..] {
            [only] if only.bytes == bytes => only.sources.0[0].serial = serial,
            [] if !bytes.is_empty() => {
                self.0.push(Extent { bytes, sources: Sources::one(epoch, serial) });
            }
            _ => self.add(bytes, &Sources::one(epoch, serial)),
        }
    }

    fn drop_sound(&mut self) {
        self.0.retain_mut(|extent| {
            extent.sources.prune();
            !extent.sources.is_empty()
        });
    }

    fn overlapping(&self, bytes: Range<u64>) -> impl Iterator<Item = (Range<u64>, &Sources)> {
        let parts = self.0.iter().map(move |extent| (extent.overlap(&bytes), &extent.sources));
        parts.filter(|(overlap, _)| !overlap.is_empty())
    }

    /// Adds the sources of some bytes to `found`.
    pub fn gather(&mut self, bytes: Range<u64>, found: &mut Sources) {
        self.drop_sound();
        self.overlapping(bytes).for_each(|(_, sources)| found.merge(sources));
    }

    /// The parts of `bytes` that are known to be spoiled, and the sources that spoiled them.
    pub fn spoiled(&self, bytes: Range<u64>) -> (Vec<Range<u64>>, Sources) {
        let (mut parts, mut failed) = (Vec::new(), Sources::default());
        for (part, sources) in self.overlapping(bytes) {
            let mut sources = sources.clone();
            sources.0.retain(|source| source.known_fault().is_some());
            if !sources.is_empty() {
                parts.push(part);
                failed.extend(&sources);
            }
        }
        (parts, failed)
    }

    /// Notes that any of these bytes may now descend from `sources` too.
    pub fn add(&mut self, bytes: Range<u64>, sources: &Sources) {
        self.drop_sound();
        if bytes.is_empty() || sources.is_empty() {
            return;
        }
        let first = self.0.partition_point(|extent| extent.bytes.end <= bytes.start);
        let end = self.0.partition_point(|extent| extent.bytes.start < bytes.end);
        let mut added = Extent { bytes, sources: sources.clone() };
        self.0.drain(first..end).for_each(|extent| added.absorb(&extent));
        self.0.insert(first, added);
        self.bound();
    }

    /// Notes that nothing is left of what these bytes held.
    pub fn clear(&mut self, bytes: Range<u64>) {
        self.remove(bytes, |_| true);
    }

    /// Notes that these bytes no longer descend from `sources`.
    pub fn forget(&mut self, bytes: Range<u64>, sources: &Sources) {
        self.remove(bytes, |source| sources.includes(source));
    }

    fn remove(&mut self, bytes: Range<u64>, is_removed: impl Fn(&Source) -> bool) {
        for extent in core::mem::take(&mut self.0) {
            let inside = extent.overlap(&bytes);
            if inside.is_empty() {
                self.0.push(extent);
                continue;
            }
            let mut left = extent.sources.clone();
            left.0.retain(|source| !is_removed(source));
            let parts = [
                (extent.bytes.start..inside.start, &extent.sources),
                (inside.clone(), &left),
                (inside.end..extent.bytes.end, &extent.sources),
            ];
            for (bytes, sources) in parts {
                if !bytes.is_empty() && !sources.is_empty() {
                    self.0.push(Extent { bytes, sources: sources.clone() });
                }
            }
        }
        self.bound();
    }

    /// Merges the nearest neighbours until few enough are left, keeping spoiled and sound apart.
    fn bound(&mut self) {
        while self.0.len() > MAX_EXTENTS {
            let is_spoiled = |at: usize| self.0[at].sources.known_fault().is_err();
            let cost = |&at: &usize| {
                let gap = self.0[at].bytes.start - self.0[at - 1].bytes.end;
                (is_spoiled(at - 1) != is_spoiled(at), gap)
            };
            let at = (1..self.0.len()).min_by_key(cost).unwrap_or(1);
            let second = self.0.remove(at);
            self.0[at - 1].absorb(&second);
        }
    }
}
