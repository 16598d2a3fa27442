//! Spawning, and jobs that were started apart and connect.

mod common;

use std::process::Command;

use common::running::Running;
use common::{Outcome, Run, command, job, mpiexec, program, root};

/// The scenario under `mpiexec`, and as a singleton.
fn both_ways(scenario: &str) -> [Outcome; 2] {
    [job("dynamic", 1), command(program("dynamic"))].map(|mut way| way.arg(scenario).run())
}

fn call(client: &mut Command, port: &str) -> Outcome {
    let mut client = Running::start(client);
    client.send(port.as_bytes());
    client.finish()
}

#[test]
fn two_jobs_connect_and_work_as_one() {
    for threads in [None, Some(("THREADED", "1"))] {
        let mut server = job("dynamic", 2);
        let mut server = Running::start(server.arg("server").envs(threads));
        call(job("dynamic", 3).arg("client"), &server.first_line()).succeeds();
        server.finish().succeeds();
    }
}

#[test]
fn a_server_gets_errors_for_a_dead_client_and_serves_the_next() {
    let mut server = job("dynamic", 1);
    let mut server = Running::start(server.arg("surviving_server"));
    let port = server.first_line();
    call(job("dynamic", 1).arg("dying_client"), &port).exits_with(137);
    call(command(program("dynamic")).arg("client"), &port).succeeds();
    server.finish().succeeds();
}

#[test]
fn children_work_with_their_parents_and_share_their_output() {
    for outcome in both_ways("family") {
        outcome.succeeds().does_not_complain().prints_lines(&["0 of 1", "0 of 2", "1 of 2"]);
    }
    let mut labelled = mpiexec();
    labelled.arg("-l").arg(program("dynamic")).arg("family");
    labelled.run().succeeds().prints_lines(&["[0] 0 of 1", "[1,0] 0 of 2", "[1,1] 1 of 2"]);
}

#[test]
fn processes_that_never_met_are_joined_through_one_that_did() {
    job("dynamic", 3).arg("strangers").run().succeeds();
}

#[test]
fn arguments_and_variables_reach_a_child_unchanged() {
    let mut job = mpiexec();
    job.args(["-usize", "9", "-env", "GIVEN", "by flag"]).arg(program("dynamic")).arg("arguments");
    job.run().succeeds().prints_lines(&["by flag, of 9"]);
}

#[test]
fn finalize_completes_sends_to_another_job() {
    job("dynamic", 1).arg("last_words").run().succeeds();
}

#[test]
fn a_childs_crash_ends_the_job() {
    let outcome = job("dynamic", 1).arg("crashing_child").run();
    outcome.exits_with(137).complains("rank 0 of spawned world 1 was killed");
}

#[test]
fn a_child_that_never_starts_mpi_is_reported() {
    for outcome in both_ways("plain_child") {
        outcome.fails().complains("spawned world 1 exited without calling MPI_Init");
    }
}

#[test]
fn children_may_use_only_sessions() {
    for outcome in both_ways("session_children") {
        outcome.succeeds().prints_lines(&["in a session"; 2]);
    }
}

#[test]
fn refusals_reach_every_rank_with_their_reason() {
    let broken = root().join("tests/programs/broken");
    job("dynamic", 2).arg("refusals").env("BROKEN", broken).run().succeeds();
}

#[test]
fn a_published_port_is_found_by_a_child() {
    for outcome in both_ways("names") {
        outcome.succeeds().does_not_complain();
    }
}
