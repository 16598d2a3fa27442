//! A job that a test talks to, or signals, while it runs.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};

use super::Outcome;

pub struct Running<'a> {
    command: &'a Command,
    child: Child,
    seen: String,
}

impl<'a> Running<'a> {
    /// The command leads a process group of its own.
    pub fn start(command: &'a mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { child: command.process_group(0).spawn().unwrap(), command, seen: String::new() }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Reads stdout until `text` has appeared `times` times in all.
    #[track_caller]
    pub fn expect(&mut self, text: &str, times: usize) {
        read_until(self.child.stdout.as_mut().unwrap(), &mut self.seen, text, times);
    }

    /// The first line of stdout, with its newline.
    #[track_caller]
    pub fn first_line(&mut self) -> String {
        self.expect("\n", 1);
        self.seen.split_inclusive('\n').take(1).collect()
    }

    /// The first `count` processes to print `pid N` on a line, when nothing else is printed.
    #[track_caller]
    pub fn processes(&mut self, count: usize) -> Vec<Process> {
        self.expect("\n", count);
        let pid = |line: &str| Pid::from_raw(line.strip_prefix("pid ")?.parse().ok()?);
        let open = |line| Process(pidfd_open(pid(line).expect(line), PidfdFlags::empty()).unwrap());
        self.seen.lines().take(count).map(open).collect()
    }

    /// Waits for the command to exit, and reads none of its output meanwhile.
    pub fn wait(&mut self) {
        self.child.wait().unwrap();
    }

    pub fn finish(self) -> Outcome {
        let mut output = self.child.wait_with_output().unwrap();
        output.stdout.splice(..0, self.seen.into_bytes());
        Outcome::new(self.command, output)
    }
}

#[track_caller]
pub fn read_until(stream: &mut impl Read, seen: &mut String, text: &str, times: usize) {
    while seen.matches(text).count() < times {
        let mut bytes = [0; 4096];
        let count = stream.read(&mut bytes).unwrap_or(0);
        assert!(count > 0, "the output ended without {times} of {text:?}:\n{seen}");
        *seen += &String::from_utf8_lossy(&bytes[..count]);
    }
}

pub struct Process(pub OwnedFd);

impl Process {
    pub fn is_gone(&self) -> bool {
        self.ends_within(0)
    }

    pub fn ends_within(&self, seconds: i64) -> bool {
        let limit = Timespec { tv_sec: seconds, tv_nsec: 0 };
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&limit)) == Ok(1)
    }
}
