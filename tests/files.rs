//! MPI-IO.

mod common;

use common::{Run, job};

/// Every program deletes its files, so anything left would be the library's.
fn passes_on(nodes: usize, program: &str, ranks: usize, arguments: &[&str]) {
    let (directory, mut job) = (tempfile::tempdir().unwrap(), job(program, ranks));
    job.args(arguments).env("COHORT_NODES", nodes.to_string()).current_dir(&directory);
    job.run().succeeds();
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

/// On one node, and on two.
fn passes(program: &str, ranks: usize, arguments: &[&str]) {
    (1..=ranks.min(2)).for_each(|nodes| passes_on(nodes, program, ranks, arguments));
}

#[test]
fn views_and_collective_calls_match_a_model_of_the_bytes() {
    let shapes = [(1, 1, 150), (2, 1, 400), (3, 1, 300), (5, 1, 200), (35, 1, 12), (5, 3, 60)];
    for (ranks, nodes, trials) in shapes {
        passes_on(nodes, "random_files", ranks, &[&ranks.to_string(), &trials.to_string()]);
    }
}

#[test]
fn large_slabs_can_be_written_again() {
    passes("files", 3, &["rewritten_slabs"]);
}

#[test]
fn the_shared_pointer_loses_no_record_and_needs_no_rank_in_mpi() {
    passes("files", 4, &["shared_pointer"]);
}

#[test]
fn atomic_accesses_never_mix() {
    passes("files", 3, &["atomic_mode"]);
}

#[test]
fn modes_and_names_mean_what_the_standard_says() {
    passes("files", 4, &["modes_and_names"]);
}

#[test]
fn one_ranks_error_reaches_every_rank() {
    passes("files", 4, &["one_rank_errs"]);
}

#[test]
fn a_full_disk_or_a_short_write_is_an_error() {
    passes("files", 3, &["no_room"]);
}

#[test]
fn counts_go_beyond_two_gib() {
    passes("files", 1, &["beyond_two_gib"]);
}

#[test]
fn the_null_files_handler_is_the_default() {
    passes("files", 2, &["handlers"]);
}

#[test]
fn a_view_is_not_flattened() {
    passes("files", 1, &["huge_view"]);
}
