//! Groups, communicators, attributes, info, error handlers and topologies.

mod common;

use common::{Run, command, job, root, tool};

#[test]
fn wrong_arguments_are_named() {
    for scenario in ["groups", "communicators", "parentless", "keys", "topologies"] {
        job("bad_objects", 4).arg(scenario).run().succeeds();
    }
}

#[test]
fn a_fatal_error_of_the_programs_own_shows_its_string() {
    job("bad_objects", 2).arg("raised").run().fails().complains("the mesh is tangled");
}

#[test]
fn a_handler_keeps_its_handle_and_outlives_it() {
    job("objects", 1).arg("handlers").run().succeeds();
}

#[test]
fn a_cxx_handler_may_throw() {
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("throwing");
    let source = root().join("tests/programs/throwing.cpp");
    tool("mpicxx").arg(source).arg("-o").arg(&program).run().succeeds();
    command(program).run().succeeds().prints_lines(&["caught rank", "caught io"]);
}

#[test]
fn finalize_deletes_the_newest_attributes_of_self_first() {
    job("objects", 2).arg("finalizing").run().succeeds().prints_lines(&["abcd", "abcd"]);
}

#[test]
fn attributes_are_copied_at_the_call_and_taken_back_on_failure() {
    job("objects", 3).arg("copying").run().succeeds();
}

#[test]
fn groups_make_communicators_without_a_parent() {
    job("objects", 5).arg("from_groups").run().succeeds();
}

#[test]
fn disconnect_waits_for_freed_requests() {
    job("objects", 2).arg("disconnecting").run().succeeds();
}

#[test]
fn halos_cross_small_rings_and_stop_at_edges() {
    job("objects", 6).arg("halo").run().succeeds();
}

#[test]
fn freed_objects_leave_nothing_behind() {
    job("objects", 2).arg("leaks").run().succeeds();
}

#[test]
fn communicators_are_small() {
    job("objects", 2).arg("many").run().succeeds();
}
