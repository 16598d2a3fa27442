//! `mpiexec` on several hosts. Scripts stand in for `ssh`, so nothing leaves this machine.

mod common;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use common::running::Running;
use common::{Run, command, mpiexec, places, prefix, program, root};
use rustix::process::{Signal, pidfd_send_signal};

fn over_ssh(flags: &str) -> Command {
    let mut job = mpiexec();
    job.arg("-launcher-exec").arg(root().join("tests/hosts/ssh")).args(flags.split_whitespace());
    job
}

fn script(flags: &str, script: &str) -> Command {
    let mut job = over_ssh(flags);
    job.args(["sh", "-c", script]);
    job
}

const WHERE: &str = "echo $PMI_RANK ${HOST:-here} $MPI_LOCALRANKID/$OMPI_COMM_WORLD_LOCAL_SIZE";

#[test]
fn ranks_fill_the_slots_in_turn() {
    for (flags, lines) in [
        ("-hosts a:2,b", &["0 a 0/2", "1 a 1/2", "2 b 0/1"][..]),
        ("-hosts a,localhost -n 3", &["0 a 0/2", "1 here 0/1", "2 a 1/2"]),
        ("-hosts a:9,b -ppn 2 -n 3", &["0 a 0/2", "1 a 1/2", "2 b 0/1"]),
    ] {
        script(flags, WHERE).env_remove("HOST").run().succeeds().prints_lines(lines);
    }
}

#[test]
fn hostfiles_work_as_people_write_them() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = |text: &[u8]| {
        fs::write(&file, text).unwrap();
        over_ssh("-f").arg(file.path()).args(["sh", "-c", WHERE]).run()
    };
    for text in [
        &b"a:2\nb"[..],
        b"a\na\nb\n",
        b"\xef\xbb\xbf# caf\xe9\r\n\r\n  a slots=2 max_slots=8 # big\r\n\tb\t\r\nc:0\r\n",
        b"a : 2\rb SLOTS = 1\r",
        b"a 2, b",
    ] {
        run(text).succeeds().prints_lines(&["0 a 0/2", "1 a 1/2", "2 b 0/1"]);
    }
    for (text, message) in [
        (&b"a\nb:many"[..], "line 2: \"many\" is not a number of slots"),
        (b"a slot=2", "line 1: \"slot\" is not known"),
        (b"a:2 slots=3", "twice"),
        (b"$(a)", "is not a host's name"),
        (b"# none\n", "names no host"),
        (b"\xff\xfea\0", "not text in UTF-8"),
    ] {
        run(text).exits_with(2).complains(message);
    }
}

#[test]
fn a_slurm_allocation_gives_the_hosts() {
    let mut job = script("", WHERE);
    job.envs([("SLURM_JOB_NODELIST", "n[09-10]"), ("SLURM_TASKS_PER_NODE", "1,2")]);
    job.run().succeeds().prints_lines(&["0 n09 0/1", "1 n10 0/2", "2 n10 1/2"]);
}

#[test]
fn arguments_variables_and_paths_stay_text() {
    let odd = OsStr::from_bytes(b"$(exit 1) 'a\n  b\" \xff=*");
    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().canonicalize().unwrap().join(odd);
    fs::create_dir(&home).unwrap();
    command("cp").arg("-a").arg(prefix().join(".")).arg(&home).run().succeeds();
    let like = script("-hosts a", r#"printf '%s|' "$A" "$1" "$PWD""#);
    let mut job = command(home.join("bin/mpiexec"));
    job.args(like.get_args()).arg("sh").arg(odd).env("A", odd).env("MPIEXEC_TIMEOUT", "120");
    let output = job.current_dir(&home).output().unwrap();
    let expected = [odd, odd, home.as_os_str(), "".as_ref()].join("|".as_ref());
    assert_eq!(OsStr::from_bytes(&output.stdout), expected, "{output:?}");
}

#[test]
fn a_tree_reaches_more_hosts_than_one_process_calls() {
    let hosts: Vec<_> = (0..70).map(|number| format!("h{number}")).collect();
    let mut job = script(&format!("-hosts {}", hosts.join(",")), r#"echo $SSH_CLIENT >&2; "$0""#);
    let outcome = job.arg(program("place")).env_remove("HOST").run().succeeds();
    let called_from_here = |it: &common::Outcome| it.stderr.matches("here").count() <= 32;
    outcome.prints_lines(&places(70)).check(called_from_here, "at most 32 calls from here");
}

#[test]
fn input_and_output_cross_intact() {
    let text: String = (0..400_000).map(|number| format!("{number}\n")).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &text).unwrap();
    let outcome = over_ssh("-hosts a,b cat").stdin(file.reopen().unwrap()).run().succeeds();
    outcome.check(|it| it.stdout == text, "the input again").does_not_complain();
}

#[test]
fn a_failure_names_its_host() {
    for (how, status, report) in [
        ("signal 9", 137, "rank 1 was killed by signal 9 (Killed), on host b"),
        ("abort 42", 42, "rank 1 called MPI_Abort with code 42, on host b"),
    ] {
        let mut job = over_ssh("-hosts a,b,localhost -genv COHORT_NODES 3");
        let outcome = job.arg(program("ending")).args(how.split(' ')).run();
        outcome.exits_with(status).prints("last words").complains(report);
    }
    over_ssh("-hosts a absent").run().exits_with(127).complains("'absent', on host a");
    let outcome = over_ssh("-hosts localhost,down sleep 1000").run().exits_with(1);
    outcome.complains("no route to down").complains("could not start the agent on host down");
}

#[test]
fn no_remote_rank_outlives_mpiexec_or_its_agent() {
    for (of_agent, signal, status) in
        [(false, Signal::INT, 130), (false, Signal::KILL, 137), (true, Signal::KILL, 1)]
    {
        let mut command =
            script("-hosts a", "echo pid $PPID; setsid sleep 1000 & echo pid $!; wait");
        let mut job = Running::start(&mut command);
        let [agent, grandchild] = &job.processes(2)[..] else { panic!("two processes") };
        if of_agent {
            pidfd_send_signal(&agent.0, signal).unwrap()
        } else {
            job.signal(signal)
        }
        assert!(grandchild.ends_within(30));
        job.finish().exits_with(status);
    }
}

#[test]
fn a_host_that_falls_silent_ends_the_job() {
    let mut job = script("-hosts a", "kill -STOP $PPID; sleep 1000");
    let outcome = job.env("COHORT_NETWORK_TIMEOUT", "2").run().exits_with(1);
    outcome.complains("lost the agent on host a: nothing has come from it for 2 s");
}

/// Runs `script` beside the hosts `h1` to `h4`, which are network namespaces around one switch.
fn in_a_cluster(script: &str) -> Command {
    let mut shell = command(root().join("tests/with-tools"));
    shell.arg(root().join("tests/hosts/with-cluster")).args(["sh", "-ec", script]);
    shell.env("mpiexec", prefix().join("bin/mpiexec")).env("MPIEXEC_TIMEOUT", "120");
    shell
}

#[test]
fn a_job_spans_four_real_hosts() {
    let mut job = in_a_cluster(r#""$mpiexec" -hosts h1,h2,h3,h4 -ppn 2 "$0" neighbours"#);
    let lines: Vec<_> = (0..8).map(|it| format!("{it} with {}, listening", it / 2 * 2)).collect();
    job.arg(program("nodes")).run().succeeds().prints_lines(&lines).does_not_complain();

    let mut job = in_a_cluster(r#""$mpiexec" -hosts h1,h2,h3,h4 -n 6 "$0" work"#);
    job.arg(program("guest")).run().succeeds().does_not_complain();

    let mut job = in_a_cluster(r#""$mpiexec" -hosts h1,h2,h3,h4 "$0" placed_child"#);
    job.arg(program("dynamic")).run().succeeds().prints_lines(&["born on h3"]);
}

#[test]
fn a_cut_link_ends_a_job_of_four_real_hosts() {
    let script = r#""$mpiexec" -hosts h1,h2,h3,h4 "$0" endless_barriers |
        { read ready; ip link set dev to-h3 down; cat; }"#;
    let mut job = in_a_cluster(script);
    let outcome = job.arg(program("hangs")).env("COHORT_NETWORK_TIMEOUT", "3").run();
    let outcome = outcome.complains("cannot reach rank");
    outcome.check(|it| it.stderr.contains("rank 2") && !it.stderr.contains("deadlock"), "rank 2");
}
