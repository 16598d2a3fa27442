//! Jobs run quietly on machines that lack things, with no setting.

mod common;

use std::process::Command;

use cohort::os::cpus;
use common::{Run, after, command, job};

fn guest(scenario: &str, ranks: usize) -> Command {
    let mut job = job("guest", ranks);
    job.arg(scenario);
    job
}

/// Runs `job` in new namespaces of every kind, whose network has no device that is up.
fn contained(setup: &str, job: &Command) -> Command {
    let (shell, mut unshare) = (after(setup, job), command("unshare"));
    unshare.args(["--map-root-user", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork"]);
    unshare.arg("--mount-proc").arg(shell.get_program()).args(shell.get_args());
    unshare.env("MPIEXEC_TIMEOUT", "120");
    unshare
}

#[test]
fn nothing_is_needed_of_a_container() {
    for setup in [
        "mount -t tmpfs -o size=4k tmpfs /dev/shm",
        "mount -t tmpfs -o ro tmpfs /dev/shm && cd /dev/shm && export TMPDIR=/dev/shm HOME=/dev/shm",
        "hostname nobody-knows.invalid",
        "mount -t tmpfs tmpfs /sys",
        "mount -t tmpfs tmpfs /sys/fs/cgroup && echo 50000 100000 > /sys/fs/cgroup/cpu.max",
        r#"set -- unshare --map-user=1000 --map-group=1000 "$@""#,
    ] {
        contained(setup, &guest("work", 3)).run().succeeds().does_not_complain();
    }
}

#[test]
fn copies_between_processes_may_be_refused_from_the_start() {
    guest("work", 3).arg("refused").run().succeeds().does_not_complain();
}

#[test]
fn sixty_four_descriptors_do_for_32_ranks() {
    after("ulimit -n 64", &guest("work", 32)).run().succeeds().does_not_complain();
}

#[test]
fn ranks_that_poll_give_way_in_a_cpuset() {
    let setup = format!(r#"set -- taskset -c {} "$@""#, cpus::allowed()[0]);
    after(&setup, &guest("polling", 4)).run().succeeds().does_not_complain();
}

#[test]
fn a_job_s_memory_is_closed_to_other_users() {
    guest("privacy", 2).run().succeeds();
}
