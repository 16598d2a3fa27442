//! Point-to-point messages.

mod common;

use common::{Run, job};

#[test]
fn random_traffic_arrives_whole_and_in_order() {
    for ranks in [1, 2, 3, 6] {
        job("random_messages", ranks).args([&ranks.to_string(), "90"]).run().succeeds();
    }
}

#[test]
fn random_traffic_survives_tight_limits() {
    for (name, value) in [("COHORT_EAGER_LIMIT", "0"), ("COHORT_UNEXPECTED_LIMIT", "2000")] {
        job("random_messages", 3).args(["7", "90"]).env(name, value).run().succeeds();
    }
}

#[test]
fn a_flood_waits_at_the_sender() {
    job("pressure", 2).arg("flood").env("COHORT_UNEXPECTED_LIMIT", "4000000").run().succeeds();
}

#[test]
fn an_absent_receiver_holds_up_nobody_else() {
    let directory = tempfile::tempdir().unwrap();
    job("pressure", 3).arg("absent_receiver").current_dir(&directory).run().succeeds();
}

#[test]
fn a_lack_of_memory_is_named() {
    let outcome = job("pressure", 2).arg("no_memory").run().fails();
    outcome.complains("MPI_Allreduce on rank").complains("no memory for a copy of 536870912 bytes");
}

#[test]
fn waiting_ranks_sleep_and_wake() {
    job("pressure", 3).arg("sleeping").run().succeeds();
}

#[test]
fn threads_share_a_rank() {
    for ranks in [1, 3] {
        job("threads", ranks).arg("traffic").run().succeeds();
    }
}

#[test]
fn wrong_arguments_are_named() {
    job("bad_transfers", 2).arg("arguments").run().succeeds();
}

#[test]
fn truncation_stays_within_the_buffer() {
    job("bad_transfers", 2).arg("truncation").run().succeeds();
}

#[test]
fn an_error_ends_the_job_by_default() {
    let outcome = job("bad_transfers", 2).arg("fatal").run().fails();
    outcome.complains("MPI_Send on rank 1: invalid rank: dest is 9");
}
