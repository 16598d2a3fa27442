//! Builds C programs with the prefix's `mpicc` and runs them under its `mpiexec`.
//!
//! ```ignore
//! job("ring", 4).arg("1000").env("COHORT_VERBOSE", "1").run().succeeds().prints("passed");
//! ```

// Each test file is a crate of its own, and uses a part of this.
#![allow(dead_code)]

pub mod running;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// `make` in the repository with gfortran at hand, apart from any `make` that is running the tests.
pub fn make() -> Command {
    let mut make = Command::new(root().join("tests/with-tools"));
    make.arg("make");
    make.current_dir(root()).env_remove("MAKEFLAGS").env_remove("CARGO_MAKEFLAGS");
    make
}

/// `target/prefix`, brought up to date so that a plain `cargo test` never tests an old build.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        make().run().succeeds();
        root().join("target/prefix")
    });
    &PREFIX
}

/// A program, in an environment where nothing but its own run path finds an MPI library.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
    command
}

/// One of the prefix's programs.
pub fn tool(name: &str) -> Command {
    command(prefix().join("bin").join(name))
}

/// `mpiexec` with a time-out, which a test may replace by setting `MPIEXEC_TIMEOUT` again.
pub fn mpiexec() -> Command {
    let mut mpiexec = tool("mpiexec");
    mpiexec.env("MPIEXEC_TIMEOUT", "120");
    mpiexec
}

/// Compiles `tests/programs/NAME.c`, once for all the tests of a file.
pub fn program(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let built = BUILT.lock().unwrap().entry(name.into()).or_default().clone();
    built.get_or_init(|| compile(name)).clone()
}

fn compile(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME"));
    let program = directory.join(name);
    std::fs::create_dir_all(program.parent().unwrap()).unwrap();
    let mut mpicc = tool("mpicc");
    mpicc.args(["-O1", "-g", "-Wall", "-Werror", "-pthread", "-o"]).arg(&program);
    mpicc.arg(root().join(format!("tests/programs/{name}.c"))).arg("-lm").run().succeeds();
    program
}

/// `tests/programs/NAME.c` on `ranks` ranks. Further arguments go to the program.
pub fn job(name: &str, ranks: usize) -> Command {
    let mut job = mpiexec();
    job.args(["-n", &ranks.to_string()]).arg(program(name));
    job
}

/// `mpiexec` with these flags, running a shell script on each rank.
pub fn script(flags: &str, script: &str) -> Command {
    let mut mpiexec = mpiexec();
    mpiexec.args(flags.split_whitespace()).args(["sh", "-c", script]);
    mpiexec
}

/// What `tests/programs/place.c` prints.
pub fn places(size: usize) -> Vec<String> {
    (0..size).map(|rank| format!("rank {rank} of {size}")).collect()
}

/// Runs `setup` in a shell, which then becomes `job`.
pub fn after(setup: &str, job: &Command) -> Command {
    let mut shell = command("sh");
    shell.args(["-c", &format!("{setup} && exec \"$@\""), "sh"]).env("MPIEXEC_TIMEOUT", "120");
    shell.arg(job.get_program()).args(job.get_args());
    shell
}

pub trait Run {
    fn run(&mut self) -> Outcome;
}

impl Run for Command {
    #[track_caller]
    fn run(&mut self) -> Outcome {
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        Outcome::new(self, output)
    }
}

/// What a finished command did. A failed assertion shows all of it.
pub struct Outcome {
    command: String,
    /// As a shell reports it: 128 more than the number of a fatal signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn new(command: &Command, output: Output) -> Self {
        Self {
            command: format!("{command:?}"),
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn check(self, holds: impl FnOnce(&Self) -> bool, expected: &str) -> Self {
        let Self { command, status, stdout, stderr } = &self;
        assert!(
            holds(&self),
            "expected {expected}\n{command}\nstatus {status}\n\
             --- stdout\n{stdout:.8000}\n--- stderr\n{stderr:.8000}"
        );
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.check(|it| it.status != 0, "a failure")
    }

    #[track_caller]
    pub fn exits_with(self, status: i32) -> Self {
        self.check(|it| it.status == status, &format!("status {status}"))
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        self.check(|it| it.stdout.contains(text), &format!("{text:?} in stdout"))
    }

    /// Stdout is these lines and no others, in any order.
    #[track_caller]
    pub fn prints_lines(self, lines: &[impl AsRef<str>]) -> Self {
        let mut expected: Vec<_> = lines.iter().map(AsRef::as_ref).collect();
        expected.sort();
        let same = |it: &Self| {
            let mut found: Vec<_> = it.stdout.lines().collect();
            found.sort();
            found == expected
        };
        self.check(same, &format!("the lines {:.2000}", format!("{expected:?}")))
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        self.check(|it| it.stderr.contains(text), &format!("{text:?} in stderr"))
    }

    #[track_caller]
    pub fn does_not_complain(self) -> Self {
        self.check(|it| it.stderr.is_empty(), "an empty stderr")
    }
}
