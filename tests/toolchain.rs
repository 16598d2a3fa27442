//! The prefix, the compiler wrappers, and the build systems that look for them.

mod common;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use common::{Outcome, Run, command, make, prefix, root, tool};
use tempfile::TempDir;

/// A copy of `tests/projects`, beside a Cohort that was installed in one place and then moved.
struct Project {
    home: TempDir,
    prefix: PathBuf,
}

impl Project {
    fn new(prefix_name: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let first = home.path().join("it's `here`");
        install(&first);
        let prefix = home.path().canonicalize().unwrap().join(prefix_name);
        fs::rename(first, &prefix).unwrap();
        let project = Self { home, prefix };
        let mut copy = project.shell(r#"cp "$0"/tests/projects/* "$0"/examples/pi.c ."#);
        copy.arg(root()).run().succeeds();
        project
    }

    fn shell(&self, script: &str) -> Command {
        let path = format!("{}/bin:{}", self.prefix.display(), env::var("PATH").unwrap());
        let mut shell = command(root().join("tests/with-tools"));
        shell.args(["sh", "-ec", script]).current_dir(&self.home);
        shell.env("PATH", path).env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig"));
        shell
            .env("MPIEXEC_TIMEOUT", "120")
            .env_remove("MAKEFLAGS")
            .env_remove("CC")
            .env_remove("CXX")
            .env_remove("FC");
        shell
    }

    #[track_caller]
    fn run(&self, script: &str) -> Outcome {
        self.shell(script).run().succeeds()
    }

    /// The programs run, and on the library of the moved prefix.
    #[track_caller]
    fn runs(&self, programs: &[&str]) {
        for program in programs {
            let job = format!("COHORT_VERBOSE=1 mpiexec -no-substitute -n 3 {program}");
            let outcome = self.run(&job);
            outcome.prints("3 ranks").complains(&format!("{}/lib/", self.prefix.display()));
        }
    }
}

fn install(place: &Path) {
    prefix();
    make().arg("install").arg(format!("PREFIX={}", place.display())).run().succeeds();
}

#[test]
fn the_demo_runs() {
    prefix();
    make().arg("demo").run().succeeds().prints("4 ranks say that pi is 3.14159265");
}

#[test]
fn the_wrappers_work_wherever_the_prefix_is_moved() {
    let project = Project::new(r#"a "b", 'c' `d`"#);
    project.run("mpicc -Werror -c pi.c && mpicc pi.o -o pi").does_not_complain();
    project.run("mpicxx size.cpp -o size && mpic++ size.cpp -o size2");
    project.run(r#"eval "$(mpicc -show pi.c -o 'shown $pi')"; mv shown* shown"#);
    project.runs(&["./pi", "./size", "./size2", "./shown"]);
}

#[test]
fn cmake_finds_it() {
    let project = Project::new("moved prefix");
    project.run("cmake -B build . && make -C build all test");
    project.runs(&["build/pi", "build/size", "build/ranks"]);
}

#[test]
fn meson_finds_it() {
    let project = Project::new("moved prefix");
    project.run("meson setup build && ninja -C build");
    project.runs(&["build/pi", "build/size", "build/ranks"]);
}

#[test]
fn autoconf_finds_it() {
    let project = Project::new("moved prefix");
    project.run("autoconf && ./configure && make");
    project.runs(&["./pi", "./size"]);
}

#[test]
fn pkg_config_finds_it_under_each_name() {
    let project = Project::new("moved");
    for name in ["mpi", "mpich", "mpi-c", "mpi-cxx", "cohort"] {
        project.run(&format!("cc pi.c -o pi $(pkg-config --cflags --libs {name})"));
        project.runs(&["./pi"]);
    }
    project.run("gfortran ranks.f90 -o ranks $(pkg-config --cflags --libs mpi-fort)");
    project.runs(&["./ranks"]);
}

#[test]
fn the_library_has_each_name_of_its_family() {
    let library = |name| prefix().join("lib").join(name).canonicalize().unwrap();
    for name in ["libmpi.so", "libmpich.so.12", "libmpi.so.0"] {
        assert_eq!(library(name), library("libmpi.so.12"));
    }
}

#[test]
fn installing_again_replaces_a_changed_file_without_writing_to_it() {
    let place = tempfile::tempdir().unwrap();
    install(place.path());
    let (library, header) =
        (place.path().join("lib/libmpi.so.12"), place.path().join("include/mpi.h"));
    let (in_use, unchanged) = (place.path().join("in use"), fs::metadata(&header).unwrap().ino());
    fs::write(&library, "old").unwrap();
    fs::hard_link(&library, &in_use).unwrap();
    install(place.path());
    assert_eq!(fs::read(in_use).unwrap(), b"old");
    assert!(fs::read(library).unwrap().starts_with(b"\x7fELF"));
    assert_eq!(fs::metadata(header).unwrap().ino(), unchanged);
    make().arg("install").env_remove("PREFIX").run().fails().complains("PREFIX=");
}

#[test]
fn the_wrappers_answer_build_systems() {
    for (line, compiler, includes, links) in [
        ("-show", true, true, true),
        ("-show -c a.c", true, true, false),
        ("-compile-info", true, true, false),
        ("-link-info", true, true, true),
        ("-showme:compile", false, true, false),
        ("--showme:link", false, false, true),
        ("-show-compile-info", false, true, false),
        ("-show-link-info", false, false, true),
    ] {
        let outcome = tool("mpicc").args(line.split(' ')).env("MPICH_CC", "my cc").run().succeeds();
        let parts = |text: &str| {
            (text.starts_with("my cc "), text.contains("/include"), text.contains("-lmpi"))
        };
        outcome.check(|it| parts(&it.stdout) == (compiler, includes, links), "other flags");
    }
    tool("mpicc")
        .arg("-v")
        .run()
        .succeeds()
        .prints(&format!("mpicc for Cohort {}", cohort::VERSION));
}

#[test]
fn the_user_chooses_the_compiler() {
    tool("mpicxx").arg("a.o").env("MPICH_CXX", "echo mine").run().succeeds().prints("mine -I");
    tool("mpicc").args(["-cc=echo flag", "a.o"]).env("MPICH_CC", "false").run().prints("flag -I");
    tool("mpicc").arg("a.c").env("MPICH_CC", "no-such-cc").run().fails().complains("'no-such-cc'");
    tool("mpicc").arg("no-such-file.c").run().fails().complains("no-such-file.c");
}

#[test]
fn cohort_info_shows_the_build_the_machine_and_each_setting() {
    let outcome = tool("cohort-info").env("COHORT_VERBOSE", "1").run().succeeds();
    let outcome = outcome.prints(cohort::VERSION).prints("Allowed CPUs").prints("1 (default 0)");
    cohort::settings::ALL.iter().fold(outcome, |outcome, setting| outcome.prints(setting.name));
    tool("cohort-info").env("COHORT_VERBOSE", "yes").run().fails().prints("not a whole number");
}
