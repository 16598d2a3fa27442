//! Collectives, on boards and over messages.

mod common;

use common::{Run, job};

fn matches_the_reference(program: &str, shared: &str, trials: &str) {
    for ranks in 1..=9 {
        let (mut job, seed) = (job(program, ranks), format!("{shared}{ranks}"));
        job.args([&seed, trials]).env("COHORT_SHARED_COLLECTIVES", shared).run().succeeds();
    }
}

#[test]
fn data_moves_as_in_a_serial_reference() {
    matches_the_reference("random_movement", "1", "800");
    matches_the_reference("random_movement", "0", "400");
}

#[test]
fn reductions_give_the_bits_of_a_serial_reference() {
    matches_the_reference("random_reductions", "1", "1200");
    matches_the_reference("random_reductions", "0", "400");
}

#[test]
fn communicators_can_outnumber_boards() {
    job("pressure", 3).arg("many_communicators").run().succeeds();
}

#[test]
fn a_reduction_outlives_its_arguments() {
    job("pressure", 3).arg("freed_arguments").run().succeeds();
}

#[test]
fn blocking_and_nonblocking_calls_keep_separate_orders() {
    job("pressure", 3).arg("forms_out_of_order").run().succeeds();
}

#[test]
fn ranks_that_disagree_get_errors_and_carry_on() {
    for ranks in [2, 4] {
        job("bad_transfers", ranks).arg("disagreement").run().succeeds();
    }
}
