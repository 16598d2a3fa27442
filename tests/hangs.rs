//! A job that hangs is explained, and one that only seems to is left alone.

mod common;

use std::process::Command;
use std::thread;

use common::running::Running;
use common::{Outcome, Run, job, mpiexec, program, script};
use rustix::process::Signal;

fn on_one_node(scenario: &str) -> Command {
    let mut job = job("hangs", 3);
    job.arg(scenario);
    job
}

fn on_three_hosts(scenario: &str) -> Command {
    let mut job = mpiexec();
    job.args(["-launcher", "fork", "-hosts", "a,b,c"]).arg(program("hangs")).arg(scenario);
    job.env("COHORT_NODES", "3");
    job
}

/// The jobs mostly sleep, so they run side by side.
fn run_all(jobs: impl IntoIterator<Item = Command>) -> Vec<Outcome> {
    let run = |mut job: Command| {
        let scratch = tempfile::tempdir().unwrap();
        job.current_dir(scratch.path()).run()
    };
    let runs: Vec<_> = jobs.into_iter().map(|job| thread::spawn(move || run(job))).collect();
    runs.into_iter().map(|run| run.join().unwrap()).collect()
}

const RING: &str = "ranks 0-2: in MPI_Recv
    a receive from ranks 1-2, 0 respectively with tag 5 on MPI_COMM_WORLD";

const DEADLOCKS: [(&str, &[&str]); 10] = [
    ("receives", &[RING]),
    ("large_sends", &["in MPI_Send\n    a send to ranks 1-2, 0 respectively with tag 7"]),
    ("wrong_tag", &["with tag 6 on MPI_COMM_WORLD; only its tag", "in MPI_Finalize"]),
    (
        "wrong_communicator",
        &[
            "MPI_Probe\n    a probe for a message from any rank with tag 5",
            "only its communicator differs",
            "from rank 2 (world rank 0) with any tag on the communicator \"reversed\"",
        ],
    ),
    ("many_requests", &["ranks 0-2: in MPI_Waitall", "and 6 more"]),
    ("missed_collective", &["in MPI_Allreduce", "on an unnamed communicator of 3 ranks"]),
    ("missed_post", &["rank 0: in MPI_Win_wait", "on an unnamed window of 3 ranks"]),
    ("file", &["in MPI_File_close", "on the file \"out\""]),
    ("finalized_child", &["rank 0 of spawned world 1: finalized and exited", RING]),
    ("window", &["MPI_Win_lock\n    the lock at rank 2 on the window \"table\"", "MPI_Win_fence"]),
];

#[test]
fn a_deadlock_is_reported_on_one_node_and_across_hosts() {
    // Waiting for a lock on another node proves nothing.
    let (near, far) = (DEADLOCKS.iter(), DEADLOCKS.iter().filter(|it| it.0 != "window"));
    let jobs = near.clone().map(|it| on_one_node(it.0));
    let outcomes = run_all(jobs.chain(far.clone().map(|it| on_three_hosts(it.0))));
    for (outcome, (_, phrases)) in outcomes.into_iter().zip(near.chain(far)) {
        let outcome = outcome.exits_with(123).complains("mpiexec: deadlock");
        phrases.iter().fold(outcome, |outcome, phrase| outcome.complains(phrase));
    }
}

#[test]
fn ranks_that_could_have_threads_but_have_none_can_deadlock() {
    on_one_node("receives").arg("multiple").run().exits_with(123).complains(RING);
}

#[test]
fn what_will_end_by_itself_is_no_deadlock() {
    let scenarios = ["slow_rank", "slow_relay", "late_thread", "unanswered_port", "stopped_rank"];
    for outcome in
        run_all(scenarios.into_iter().flat_map(|it| [on_one_node(it), on_three_hosts(it)]))
    {
        outcome.succeeds().does_not_complain();
    }
}

#[test]
fn a_time_out_reports_what_cannot_be_proved() {
    let mut spared = on_one_node("receives");
    spared.env("COHORT_END_DEADLOCKS", "0");
    let mut absent = script("-n 2", r#"[ $PMI_RANK = 1 ] && exec sleep 1000; exec "$0" receives"#);
    absent.arg(program("hangs"));
    let mut jobs = [on_one_node("idle_thread"), on_three_hosts("idle_thread"), spared, absent];
    jobs.iter_mut().for_each(|job| _ = job.env("MPIEXEC_TIMEOUT", "5"));
    let reports =
        [RING, RING, RING, "rank 0: in MPI_Init, until every rank calls it\n  rank 1: before"];
    for (outcome, report) in run_all(jobs).into_iter().zip(reports) {
        let outcome = outcome.exits_with(124).complains(report);
        outcome.check(|it| !it.stderr.contains("deadlock"), "no verdict");
    }
}

#[test]
fn sigquit_tells_those_that_wait_from_the_one_that_does_not() {
    let mut command = on_three_hosts("busy_rank");
    // The ranks get the signal too, and would leave core files.
    let scratch = tempfile::tempdir().unwrap();
    let mut job = Running::start(command.current_dir(&scratch));
    job.expect("ready", 3);
    job.signal(Signal::QUIT);
    let outcome = job.finish().exits_with(131).complains("rank 0: not waiting in MPI");
    outcome.complains("ranks 1-2: in MPI_Recv\n    a receive from rank 0 with tag 5");
}
