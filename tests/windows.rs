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

/// The number of ranks, and of nodes. Targets serve their mailboxes only when each rank has a CPU.
type Shape = (usize, usize);

fn passes(arguments: &[&str], (ranks, nodes): Shape) {
    job("windows", ranks).args(arguments).env("COHORT_NODES", nodes.to_string()).run().succeeds();
}

fn in_every_way(scenario: &str, shapes: &[Shape]) {
    for way in WAYS {
        for &shape in shapes.iter().filter(|(_, nodes)| *nodes == 1 || way[0] != "shared") {
            passes(&[&[scenario], way].concat(), shape);
        }
    }
}

#[test]
fn passive_epochs_end_while_the_target_computes() {
    in_every_way("absent_target", &[(2, 1), (4, 1), (4, 2)]);
}

#[test]
fn active_epochs_deliver_everything_in_order() {
    in_every_way("active_epochs", &[(2, 1), (3, 1), (4, 2)]);
}

#[test]
fn bulk_and_single_updates_are_atomic_together() {
    in_every_way("mixed_atomics", &[(2, 1), (3, 1), (4, 2)]);
}

#[test]
fn locks_exclude_each_other() {
    in_every_way("contended_locks", &[(3, 1), (4, 2)]);
}

#[test]
fn derived_types_work_at_every_end() {
    in_every_way("derived_types", &[(1, 1), (2, 1), (3, 1), (3, 2)]);
}

#[test]
fn ranks_can_read_much_from_each_other_at_once() {
    for (flavor, shape) in [("created", (2, 1)), ("allocated", (2, 2))] {
        passes(&["crossing_gets", flavor], shape);
    }
}

#[test]
fn waiting_for_a_lock_sleeps_and_makes_progress() {
    passes(&["waiting_for_a_lock", "allocated"], (4, 2));
}

#[test]
fn wrong_calls_are_explained() {
    in_every_way("wrong_calls", &[(2, 1), (2, 2)]);
}

#[test]
fn a_shared_window_cannot_span_nodes() {
    passes(&["unshared_memory", "shared"], (3, 2));
}

#[test]
fn a_window_spans_a_job_and_its_children() {
    for flavor in ["allocated", "created", "dynamic"] {
        passes(&["spawned_ranks", flavor], (2, 1));
    }
}

#[test]
fn only_attached_memory_is_reached() {
    for nodes in [1, 2] {
        passes(&["detached_memory", "dynamic"], (2, nodes));
    }
}

#[test]
fn freed_windows_leave_nothing() {
    for nodes in [1, 2] {
        passes(&["many_windows", "created"], (3, nodes));
    }
}

#[test]
fn a_proxy_thread_serves_a_shmem_library() {
    for (ranks, nodes) in [(1, "1"), (2, "1"), (4, "1"), (4, "2")] {
        job("proxy", ranks).arg("offload").env("COHORT_NODES", nodes).run().succeeds();
    }
}
