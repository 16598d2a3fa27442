//! One-sided communication.

mod common;

use common::{Run, job};

/// Each kind of window, and each way in which its memory is reached.
const WAYS: [&[&str]; 6] = [
    &["allocated"],
    &["shared"],
    &["created"],
    &["dynamic"],
    &["created", "refused"],
    &["dynamic", "refused"],
];

/// Targets answer for themselves only when each rank has a CPU, so the count matters.
fn in_every_way(scenario: &str, rank_counts: &[usize]) {
    for way in WAYS {
        for &ranks in rank_counts {
            job("windows", ranks).arg(scenario).args(way).run().succeeds();
        }
    }
}

#[test]
fn passive_epochs_end_while_the_target_computes() {
    in_every_way("absent_target", &[2, 4]);
}

#[test]
fn bulk_and_single_updates_are_atomic_together() {
    in_every_way("mixed_atomics", &[2, 3]);
}

#[test]
fn derived_types_work_at_every_end() {
    in_every_way("derived_types", &[1, 2, 3]);
}

#[test]
fn waiting_for_a_lock_sleeps_and_makes_progress() {
    job("windows", 3).args(["waiting_for_a_lock", "allocated"]).run().succeeds();
}

#[test]
fn wrong_calls_are_explained() {
    in_every_way("wrong_calls", &[2]);
}

#[test]
fn only_attached_memory_is_reached() {
    job("windows", 2).args(["detached_memory", "dynamic"]).run().succeeds();
}

#[test]
fn freed_windows_leave_nothing() {
    job("windows", 3).args(["many_windows", "created"]).run().succeeds();
}

#[test]
fn a_proxy_thread_serves_a_shmem_library() {
    for ranks in [1, 2, 4] {
        job("proxy", ranks).arg("offload").run().succeeds();
    }
}
