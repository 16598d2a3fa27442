//! Collectives, on boards, over messages and across nodes.

mod common;

use std::process::Command;

use common::{Run, job};

const ALGORITHMS: [&str; 6] = ["tree", "doubling", "halving", "ring", "bruck", "direct"];

/// `settings` is a list like `NODES=2 COLLECTIVE_RADIX=4`.
fn job_with(program: &str, ranks: usize, settings: &str) -> Command {
    let mut job = job(program, ranks);
    for (name, value) in settings.split_whitespace().filter_map(|it| it.split_once('=')) {
        job.env(format!("COHORT_{name}"), value);
    }
    job
}

fn matches_the_reference(ranks: usize, settings: &str, trials: u32) {
    let seed = settings.bytes().map(usize::from).sum::<usize>() + ranks;
    for program in ["random_movement", "random_reductions"] {
        let arguments = [seed.to_string(), trials.to_string()];
        job_with(program, ranks, settings).args(arguments).run().succeeds();
    }
}

#[test]
fn one_node_gives_the_bits_of_a_serial_reference() {
    for ranks in 1..=9 {
        matches_the_reference(ranks, "", 1000);
        matches_the_reference(ranks, "SHARED_COLLECTIVES=0", 400);
    }
}

#[test]
fn so_do_several_nodes() {
    for (ranks, nodes) in [(2, 2), (5, 2), (8, 3), (7, 7), (19, 5)] {
        matches_the_reference(ranks, &format!("NODES={nodes}"), 240);
    }
    matches_the_reference(8, "NODES=3 SHARED_COLLECTIVES=0", 240);
}

#[test]
fn so_does_every_algorithm() {
    for algorithm in ALGORITHMS {
        for (ranks, layout) in
            [(7, "SHARED_COLLECTIVES=0"), (12, "SHARED_COLLECTIVES=0"), (9, "NODES=5")]
        {
            let settings = format!("COLLECTIVE_ALGORITHM={algorithm} {layout}");
            matches_the_reference(ranks, &settings, 240);
        }
    }
}

#[test]
fn so_do_trees_of_every_radix() {
    for (ranks, radix) in [(7, 2), (11, 4), (11, 8)] {
        for layout in ["", "NODES=2", "SHARED_COLLECTIVES=0 COLLECTIVE_ALGORITHM=tree"] {
            matches_the_reference(ranks, &format!("COLLECTIVE_RADIX={radix} {layout}"), 160);
        }
    }
}

#[test]
fn a_tool_can_force_an_algorithm() {
    // Among 8 ranks, a ring takes 7 steps and Bruck's algorithm 3.
    for (algorithm, messages) in [("4", "7"), ("5", "3")] {
        let mut job = job_with("forced_algorithm", 8, "SHARED_COLLECTIVES=0");
        job.arg(algorithm).run().succeeds().prints_lines(&[messages]);
    }
}

#[test]
fn an_unknown_algorithm_is_refused() {
    let outcome = job_with("many_ranks", 1, "COLLECTIVE_ALGORITHM=rings").run();
    outcome.fails().complains("'rings', which is none of auto, tree");
}

#[test]
fn many_ranks_need_few_connections() {
    job_with("many_ranks", 72, "NODES=18").arg("36").run().succeeds();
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

#[test]
fn a_disagreement_names_both_sides() {
    for (ranks, settings) in
        [(2, ""), (5, ""), (5, "COLLECTIVE_RADIX=2"), (2, "NODES=2"), (5, "NODES=3")]
    {
        job_with("disagreements", ranks, settings).arg("noticed").run().succeeds();
    }
    for algorithm in ALGORITHMS {
        let settings = format!("COLLECTIVE_ALGORITHM={algorithm} SHARED_COLLECTIVES=0");
        job_with("disagreements", 3, &settings).arg("noticed").run().succeeds();
    }
    job("disagreements", 2).arg("crossed_roots").run().succeeds();
}

#[test]
fn finalize_finds_what_nobody_waited_for() {
    for settings in ["", "NODES=2"] {
        for (scenario, sides) in [
            ("two_roots", ["has root 0", "has root 1"]),
            ("no_root", ["has root 0", "has root 1"]),
            ("skipped_broadcast", ["in a gather", "in a broadcast"]),
            ("extra_barrier", ["in a barrier", "in MPI_Finalize"]),
            ("long_ago", ["MPI_Finalize", "before their last"]),
        ] {
            let outcome = job_with("disagreements", 2, settings).arg(scenario).run();
            outcome.fails().complains(sides[0]).complains(sides[1]);
        }
    }
}

#[test]
fn a_bad_leader_fails_both_groups() {
    for (ranks, settings) in [(2, ""), (5, "NODES=2")] {
        job_with("disagreements", ranks, settings).arg("bad_leaders").run().succeeds();
    }
}

#[test]
fn shortcuts_mix_with_bodies() {
    for (ranks, settings) in [(1, ""), (2, ""), (3, ""), (8, ""), (4, "NODES=2")] {
        job_with("shortcuts", ranks, settings).run().succeeds().does_not_complain();
    }
}
