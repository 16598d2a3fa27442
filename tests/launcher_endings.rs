//! However a job ends, the cause is named, the status tells it, and no process remains.

mod common;

use std::path::Path;
use std::process::Command;

use common::running::Running;
use common::{Outcome, Run, command, job, mpiexec, program, script};
use rustix::process::{Signal, kill_process_group, pidfd_send_signal};

/// Wrappers that put the program in a session of its own, and outlive it.
const WRAPPER: &str = r#"setsid -w sh -c '"$@"; sleep 1000' sh "$0" "$@""#;

fn ending(how: &str, wrapped: bool) -> Command {
    let mut job = if wrapped { script("-n 3", WRAPPER) } else { job("ending", 3) };
    job.args(wrapped.then(|| program("ending"))).args(how.split(' '));
    job
}

#[track_caller]
fn left_nothing(outcome: Outcome) -> Outcome {
    let pids = outcome.stdout.lines().filter_map(|line| line.strip_prefix("pid "));
    let alive: Vec<_> = pids.map(|pid| Path::new("/proc").join(pid).exists()).collect();
    outcome.check(|_| alive == [false; 3], "three ranks, all gone")
}

#[test]
fn the_first_failure_is_named_first_and_gives_the_status() {
    for (how, status, report) in [
        ("signal 9", 137, "was killed by signal 9 (Killed)"),
        ("signal 15", 143, "was killed by signal 15 (Terminated)"),
        ("exit 3", 3, "exited with status 3 without calling MPI_Finalize"),
        ("exit 0", 1, "exited with status 0 without calling MPI_Finalize"),
        ("exec", 1, "ended without calling MPI_Finalize"),
        ("abort 42", 42, "called MPI_Abort with code 42"),
        ("abort -1", 255, "called MPI_Abort with code -1"),
        ("abort 256", 1, "called MPI_Abort with code 256"),
        ("abort 0", 0, "called MPI_Abort with code 0"),
    ] {
        let report = format!("mpiexec: rank 1 {report}\n");
        let outcome = left_nothing(ending(how, false).run()).exits_with(status);
        outcome.prints("last words").check(|it| it.stderr.starts_with(&report), &report);
    }
}

#[test]
fn a_failure_is_noticed_behind_a_wrapper_that_goes_on() {
    left_nothing(ending("signal 9", true).run()).exits_with(1).complains("rank 1 ended without");
    left_nothing(ending("abort 42", true).run()).exits_with(42).complains("rank 1 called");
}

#[test]
fn ranks_that_all_abort_are_reported_once() {
    let outcome = left_nothing(ending("all-abort 5", false).run()).exits_with(5);
    outcome.check(|it| it.stderr.matches("mpiexec:").count() == 1, "one report");
}

#[test]
fn a_status_after_mpi_finalize_is_passed_on_in_silence() {
    ending("return 7", false).run().exits_with(7).does_not_complain();
}

#[test]
fn a_call_out_of_its_time_is_named() {
    for (how, call, words) in [
        ("early", "MPI_Comm_rank", "called before MPI_Init"),
        ("unstarted", "MPI_Finalize", "called before MPI_Init"),
        ("late", "MPI_Barrier on rank", "called after MPI_Finalize"),
        ("twice", "MPI_Finalize on rank", "called after MPI_Finalize"),
        ("again", "MPI_Init on rank", "initialized before"),
    ] {
        ending(how, false).run().fails().complains(call).complains(words);
        command(program("ending")).arg(how).run().fails().complains(call).complains(words);
    }
}

#[test]
fn a_rank_that_never_joins_does_not_leave_the_others_waiting() {
    for (exit, status, report) in [
        ("exit 0", 1, "rank 2 exited without calling MPI_Init"),
        ("exit 6", 6, "rank 2 exited with status 6"),
    ] {
        job("place", 2).args([":", "sh", "-c", exit]).run().exits_with(status).complains(report);
    }
    let mut uneven = script("-n 2", r#""$0" && if [ $PMI_RANK = 0 ]; then "$0"; fi"#);
    uneven.arg(program("place")).run().exits_with(1).complains("rank 1 exited without");
}

#[test]
fn a_program_without_mpi_ends_when_its_last_rank_does() {
    let job = "if [ $PMI_RANK = 1 ]; then sleep 1.5; echo late; fi";
    script("-n 2", job).run().succeeds().prints_lines(&["late"]).does_not_complain();
}

#[test]
fn a_job_that_overruns_is_ended() {
    let outcome = script("-n 2", "sleep 1000").env("MPIEXEC_TIMEOUT", "0.2").run();
    outcome.exits_with(124).complains("timed out after 0.2 s");
}

#[test]
fn a_signal_to_mpiexec_ends_every_rank() {
    for signal in [Signal::INT, Signal::TERM, Signal::QUIT] {
        for wrapped in [false, true] {
            let mut command = ending("never", wrapped);
            let scratch = tempfile::tempdir().unwrap();
            let mut job = Running::start(command.current_dir(&scratch));
            job.expect("pid", 3);
            job.signal(signal);
            left_nothing(job.finish())
                .exits_with(128 + signal.as_raw())
                .complains("ending the job");
        }
    }
}

#[test]
fn ranks_hear_a_signal_once_and_are_killed_if_they_go_on() {
    let mut command = ending("handle", true);
    let mut job = Running::start(&mut command);
    job.expect("pid", 3);
    job.signal(Signal::USR1);
    job.expect("signalled", 3);
    job.signal(Signal::TERM);
    let outcome = left_nothing(job.finish()).exits_with(143);
    outcome.check(|it| it.stdout.matches("signalled").count() == 6, "two signals for each rank");
}

#[test]
fn killing_mpiexec_or_its_group_leaves_no_rank() {
    for (wrapped, whole_group) in [(false, false), (true, false), (true, true)] {
        let mut command = ending("handle", wrapped);
        let mut job = Running::start(&mut command);
        let ranks = job.processes(3);
        if whole_group {
            kill_process_group(job.pid(), Signal::KILL).unwrap();
        } else {
            job.signal(Signal::KILL);
        }
        assert!(ranks.iter().all(|rank| rank.ends_within(30)));
        job.finish().exits_with(137);
    }
}

#[test]
fn killing_the_ranks_parent_leaves_no_rank() {
    let mut command = script("", "echo pid $PPID; setsid sleep 1000 & echo pid $!; wait");
    let mut job = Running::start(&mut command);
    let [parent, grandchild] = &job.processes(2)[..] else { panic!("two processes") };
    pidfd_send_signal(&parent.0, Signal::KILL).unwrap();
    job.finish().exits_with(137).complains("killed by signal 9");
    assert!(grandchild.is_gone());
}

#[test]
fn a_job_under_nohup_survives_a_hang_up() {
    let mut nohup = command("nohup");
    nohup.arg(mpiexec().get_program()).args(["sh", "-c", "echo ready; sleep 0.3; cat"]);
    let mut job = Running::start(&mut nohup);
    job.expect("ready", 1);
    job.signal(Signal::HUP);
    job.finish().succeeds().does_not_complain();
}

#[test]
fn a_background_process_neither_keeps_a_good_job_nor_is_killed_by_it() {
    let mut command = script("", "sleep 1000 & echo pid $!");
    let mut job = Running::start(&mut command);
    let daemon = job.processes(1).remove(0);
    job.finish().succeeds();
    assert!(!daemon.is_gone());
    pidfd_send_signal(&daemon.0, Signal::KILL).unwrap();
}
