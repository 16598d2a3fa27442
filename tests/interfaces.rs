//! Sessions, partitioned and buffered sends, the tool interface and MPICH's extensions.

mod common;

use common::{Run, job};

#[test]
fn sessions_work_before_beside_and_after_the_world() {
    for scenario in ["around_the_world", "after_the_world"] {
        job("sessions", 3).arg(scenario).run().succeeds();
    }
}

#[test]
fn an_exit_inside_a_session_fails_the_job() {
    job("sessions", 2).arg("unfinished").run().fails().complains("without calling MPI_Finalize");
}

#[test]
fn the_last_session_delivers_its_messages() {
    job("sessions", 2).arg("last_words").run().succeeds();
}

#[test]
fn partitions_arrive_in_any_order_and_layout() {
    job("transfers", 2).arg("random_partitions").run().succeeds();
}

#[test]
fn empty_partitions_arrive_only_once_sent() {
    job("transfers", 1).arg("empty_partitions").run().succeeds();
}

#[test]
fn misused_partitions_are_named() {
    job("transfers", 2).arg("bad_partitions").run().succeeds();
}

#[test]
fn a_flush_waits_for_earlier_messages_only() {
    job("transfers", 2).arg("flushes").run().succeeds();
}

#[test]
fn tools_change_settings_and_read_counters() {
    job("tools", 1).run().succeeds();
}

#[test]
fn each_pair_of_streams_matches_apart() {
    job("extensions", 1).arg("streams").run().succeeds();
}

#[test]
fn progress_drives_poll_functions_to_their_end() {
    job("extensions", 1).arg("polling").run().succeeds().prints("counted down");
}

#[test]
fn language_libraries_get_their_own_calling_conventions() {
    job("extensions", 1).arg("languages").run().succeeds();
}
