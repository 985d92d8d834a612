//! Spreads a launch over threads.
//!
//! Threads take clusters in rising order, so a cube may wait for an earlier one. Each launch starts
//! threads of its own. In a shared pool, a thread that waits for this launch could be handed a job
//! that needs the buffers that the launch has locked, and so deadlock.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::time::Duration;
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, scope};
use std::time::Instant;

use super::worker::Worker;
use super::{Launch, Observer, Outcome};

/// The least work that is worth starting a thread for.
const WORK_PER_THREAD: Duration = Duration::from_micros(150);

/// Runs every cube, and gives the fault of the lowest cluster that has one.
///
/// `cluster_nanos` is what one cluster of this program took last time, and is brought up to date.
/// `observer` makes each thread's observer, if there is to be one.
pub(crate) fn run<'a>(
    launch: &Launch<'_>,
    max_threads: usize,
    cluster_nanos: &AtomicU64,
    observer: &(dyn Fn() -> Option<Box<dyn Observer + 'a>> + Sync),
) -> Outcome {
    let clusters = launch.clusters();
    let max_threads = clusters.min(max_threads as u64).max(1);
    let (next, faults) = (AtomicU64::new(0), Mutex::new(Vec::new()));
    let first_fault = AtomicU64::new(u64::MAX);
    // Runs clusters that nobody has taken, and calls `after_each` with how many it has run.
    let work = |after_each: &mut dyn FnMut(u64)| {
        let (mut worker, mut done) = (Worker::new(launch, &first_fault, observer()), 0);
        // A cluster that waits for all earlier ones would wait for another thread's whole share.
        let is_ordered = worker.observer.as_ref().is_some_and(|it| it.orders_clusters());
        let max_share = if is_ordered { 1 } else { 32 };
        loop {
            let left = clusters.saturating_sub(next.load(Relaxed));
            let share = (left / (8 * max_threads)).clamp(1, max_share);
            let first = next.fetch_add(share, Relaxed);
            for cluster in first..first.saturating_add(share) {
                if cluster >= clusters.min(first_fault.load(Relaxed)) {
                    return done;
                }
                if let Err(fault) = worker.run(cluster) {
                    first_fault.fetch_min(cluster, Relaxed);
                    faults.lock().unwrap_or_else(PoisonError::into_inner).push((cluster, fault));
                    return done;
                }
                done += 1;
                after_each(done);
            }
        }
    };

    scope(|scope| {
        let (start, mut threads) = (Instant::now(), 1);
        let nanos_each = |done: u64| start.elapsed().as_nanos() as u64 / done;
        let mut recruit = |nanos_each: u64| {
            let worth = nanos_each.saturating_mul(clusters) / WORK_PER_THREAD.as_nanos() as u64;
            while threads < worth.min(max_threads) {
                // If no thread is to be had, the others do its share.
                _ = Builder::new().spawn_scoped(scope, || work(&mut |_| ()));
                threads += 1;
            }
        };
        recruit(cluster_nanos.load(Relaxed));
        let done = work(&mut |done| {
            // The first cluster also pays for the registers, which says little about the others.
            if done.is_power_of_two() && start.elapsed() > WORK_PER_THREAD {
                recruit(nanos_each(done));
            }
        });
        if done > 0 {
            cluster_nanos.store(nanos_each(done), Relaxed);
        }
    });

    let faults = faults.into_inner().unwrap_or_else(PoisonError::into_inner);
    faults.into_iter().min_by_key(|&(cluster, _)| cluster).map_or(Ok(()), |(_, fault)| Err(fault))
}
