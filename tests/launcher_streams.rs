//! Standard input and output under `mpiexec`.

mod common;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::ptr;

use common::running::{Running, read_until};
use common::{Run, command, job, mpiexec, script};
use rustix::process::Signal;

fn lines(ranks: u8, count: usize, length: usize) -> Vec<String> {
    let line = |rank| char::from(b'a' + rank).to_string().repeat(length);
    (0..ranks).flat_map(|rank| vec![line(rank); count]).collect()
}

fn writers(ranks: u8, count: usize, length: usize) -> Command {
    let mut job = job("streams", ranks.into());
    job.args(["lines", &count.to_string(), &length.to_string()]);
    job
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    lines
}

#[test]
fn lines_never_mix_or_get_lost() {
    for (count, length) in [(2000, 61), (4, 3_000_000)] {
        let half = lines(6, count / 2, length);
        let outcome = writers(6, count, length).run().succeeds().prints_lines(&half);
        outcome.check(|it| sorted(&it.stderr) == half, "the other half on stderr");
    }
}

#[test]
fn lines_stay_whole_when_both_streams_go_to_one_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let stream = || file.as_file().try_clone().unwrap();
    writers(6, 2000, 61).stdout(stream()).stderr(stream()).run().succeeds();
    assert!(sorted(&std::fs::read_to_string(&file).unwrap()) == lines(6, 2000, 61));
}

#[test]
fn lines_can_carry_their_rank() {
    for flags in ["-n 2 -l", "-n 2 -prepend-rank"] {
        let outcome = script(flags, "printf 'a\\n\\nb'; echo c >&2").run().succeeds();
        let outcome = outcome.prints_lines(&["[0] a", "[0] ", "[0] b", "[1] a", "[1] ", "[1] b"]);
        outcome.complains("[0] c\n").complains("[1] c\n");
    }
}

#[test]
fn a_prompt_shows_and_does_not_silence_other_ranks() {
    let mut command = job("streams", 2);
    let mut job = Running::start(command.arg("prompt"));
    job.expect("size? ", 1);
    job.expect("waiting\n", 1);
    job.send(b"17\n");
    job.finish().succeeds().prints_lines(&["size? ", "waiting", "got 17"]);
}

#[test]
fn a_large_input_reaches_only_rank_0_and_comes_back_intact() {
    let bytes: Vec<_> = (0..100_000_000u64).map(|i| (i * i % 65521) as u8).collect();
    let (input, mut feed) = io::pipe().unwrap();
    let output = std::thread::scope(|scope| {
        let bytes = &bytes;
        scope.spawn(move || feed.write_all(bytes).unwrap());
        mpiexec().args(["-n", "3", "cat"]).stdin(input).output().unwrap()
    });
    assert!(output.status.success() && output.stdout == bytes);
}

#[test]
fn input_that_no_rank_reads_is_left_for_the_caller() {
    let mut shell = command("sh");
    shell.args(["-c", r#"echo kept | { "$0" -n 2 true; cat; }"#]).arg(mpiexec().get_program());
    shell.run().succeeds().prints_lines(&["kept"]);
}

/// Starts `command` in the foreground of a new terminal, and returns the user's side of that.
fn on_a_terminal(mut command: Command) -> (Child, File) {
    let user = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    // SAFETY: neither call touches memory, and the descriptor is checked and new.
    let terminal = unsafe {
        let fd = std::os::fd::AsRawFd::as_raw_fd(&user);
        libc::unlockpt(fd);
        let fd =
            libc::ioctl(fd, libc::TIOCGPTPEER, libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC);
        assert!(fd >= 0);
        File::from_raw_fd(fd)
    };
    let stream = || terminal.try_clone().unwrap();
    command.stdin(stream()).stdout(stream()).stderr(stream());
    // SAFETY: the closure only makes system calls.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, ptr::null::<u8>());
            Ok(())
        })
    };
    (command.spawn().unwrap(), user)
}

#[test]
fn rank_0_reads_the_terminal() {
    let mut command = job("streams", 2);
    command.arg("prompt");
    let (mut job, mut user) = on_a_terminal(command);
    let mut seen = String::new();
    read_until(&mut user, &mut seen, "size? ", 1);
    user.write_all(b"17\n").unwrap();
    read_until(&mut user, &mut seen, "got 17", 1);
    assert!(job.wait().unwrap().success());
}

#[test]
fn ctrl_c_reaches_each_rank_once_and_ends_the_job() {
    let mut command = job("ending", 2);
    command.arg("handle");
    let (mut job, mut user) = on_a_terminal(command);
    let mut seen = String::new();
    read_until(&mut user, &mut seen, "pid", 2);
    user.write_all(b"\x03").unwrap();
    assert_eq!(job.wait().unwrap().signal(), Some(libc::SIGINT));
    // A terminal that everyone has closed ends with an error.
    user.read_to_string(&mut seen).unwrap_err();
    assert_eq!(seen.matches("signalled").count(), 2, "{seen}");
}

#[test]
fn ctrl_backslash_shows_what_the_ranks_wait_for() {
    let mut command = job("hangs", 2);
    command.arg("busy_rank");
    let (mut job, mut user) = on_a_terminal(command);
    let mut seen = String::new();
    read_until(&mut user, &mut seen, "ready", 2);
    user.write_all(b"\x1c").unwrap();
    read_until(&mut user, &mut seen, "rank 1: in MPI_Recv", 1);
    assert_eq!(job.wait().unwrap().code(), Some(131));
}

#[test]
fn a_reader_that_stalls_does_not_keep_a_job_alive() {
    let mut command = script("", "echo pid $$; read go; exec yes");
    let mut job = Running::start(&mut command);
    let rank = job.processes(1).remove(0);
    job.send(b"go\n");
    job.expect("y\n", 1);
    job.signal(Signal::TERM);
    job.wait();
    assert!(rank.is_gone());
    job.finish().exits_with(143);
}

#[test]
fn a_slow_reader_gets_everything() {
    let mut command = script("-n 2", "seq 20000");
    let job = Running::start(&mut command);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    let numbers: Vec<_> = (1..=20000).chain(1..=20000).map(|n| n.to_string()).collect();
    job.finish().succeeds().prints_lines(&numbers);
}

#[test]
fn output_that_cannot_be_written_fails_the_job() {
    for speech in ["echo once", "yes"] {
        let full = File::create("/dev/full").unwrap();
        script("-n 2", speech).stdout(full).run().exits_with(1).complains("No space left");
    }
    let (_, closed) = io::pipe().unwrap();
    script("-n 2", "yes").stdout(closed).run().exits_with(141).does_not_complain();
}
