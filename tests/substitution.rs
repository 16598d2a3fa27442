//! `mpiexec` puts Cohort in place of another MPI, and leaves all else as it was.

mod common;

use std::path::Path;
use std::process::Command;

use common::{Outcome, Run, command, mpiexec, prefix, root, script};
use tempfile::TempDir;

/// An MPI that only says what it is.
const OTHER_MPI: &str = r#"int puts(const char *); int MPI_Init(void) { return puts("other MPI"), 0; }
    int MPI_Finalize(void) { return 0; }"#;
const STARTS_MPI: &str = "int MPI_Init(void *, void *), MPI_Finalize(void);
    int main(void) { MPI_Init(0, 0); return MPI_Finalize(); }";
const DOES_NOTHING: &str = "int main(void) { return 0; }";

/// A directory of libraries, and of programs that find them by RPATH, as conda's do.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn compile(&self, name: &str, source: &str, flags: &[&str]) {
        std::fs::write(self.path().join("source.c"), source).unwrap();
        let mut cc = command("cc");
        cc.current_dir(self.path())
            .args(["source.c", "-o", name, "-I"])
            .arg(prefix().join("include"));
        cc.arg("-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN")
            .args(flags)
            .run()
            .succeeds();
    }

    fn library(&self, name: &str, source: &str) {
        self.compile(name, source, &["-shared", "-fPIC", &format!("-Wl,-soname,{name}")]);
    }

    fn loader(&self) {
        let source = std::fs::read_to_string(root().join("tests/programs/loading.c")).unwrap();
        self.compile("loader", &source, &[]);
    }

    fn job(&self, line: &str) -> Command {
        let mut job = mpiexec();
        job.current_dir(self.path()).env("COHORT_VERBOSE", "1").args(line.split(' '));
        job
    }
}

#[track_caller]
fn ran_on(outcome: Outcome, library: &str) -> Outcome {
    let library = prefix().canonicalize().unwrap().join("lib").join(library);
    outcome.succeeds().complains(&format!("library {},", library.display()))
}

#[test]
fn each_name_leads_to_the_library_of_its_interface() {
    let site = Site::new();
    for (theirs, ours) in [
        ("libmpi.so.12", "libmpi.so.12"),
        ("libmpich.so.12", "libmpi.so.12"),
        ("libmpi.so.0", "libmpi.so.12"),
        ("libmpi.so.40", "libmpi.so.40"),
        ("libmpi_abi.so.1", "libmpi_abi.so.1"),
    ] {
        site.library(theirs, OTHER_MPI);
        site.compile("program", STARTS_MPI, &[theirs]);
        ran_on(site.job("-n 2 ./program").run(), ours);
        ran_on(site.job("-envnone -env COHORT_VERBOSE 1 sh -c ./program").run(), ours);
        site.job("-no-substitute ./program").run().succeeds().prints("other MPI");
    }
}

#[test]
fn dlopen_is_served_by_name_by_path_and_without_a_version() {
    let site = Site::new();
    site.loader();
    site.library("libmpi.so.12", OTHER_MPI);
    std::fs::copy(site.path().join("libmpi.so.12"), site.path().join("libmpi.so")).unwrap();
    for name in ["libmpi.so.12", "./libmpi.so.12.4.1", "libmpi.so", "./libmpi.so"] {
        ran_on(site.job("-n 3 ./loader").arg(name).run(), "libmpi.so.12").prints("3 ranks");
    }
}

#[test]
fn the_library_needs_no_global_symbols() {
    let site = Site::new();
    site.loader();
    let mut job = site.job("-no-substitute -n 2 ./loader");
    job.arg(prefix().join("lib/libmpi.so.12")).run().succeeds().prints("2 ranks");
}

#[test]
fn an_interface_that_is_not_served_is_named() {
    let site = Site::new();
    site.loader();
    site.library("libmpi.so.20", OTHER_MPI);
    site.compile("program", STARTS_MPI, &["libmpi.so.20"]);
    std::os::unix::fs::symlink("libmpi.so.20", site.path().join("libmpi.so")).unwrap();
    for (line, status) in
        [("./program", 127), ("./loader libmpi.so.20", 3), ("./loader libmpi.so", 3)]
    {
        site.job(line).run().exits_with(status).complains("interface Cohort does not serve");
    }
}

#[test]
fn cxx_bindings_are_kept_if_present_and_not_missed_if_absent() {
    let site = Site::new();
    site.library(
        "libmpicxx.so.0",
        r#"int puts(const char *); __attribute__((constructor)) void hello(void) { puts("real"); }"#,
    );
    site.compile("program", DOES_NOTHING, &["libmpicxx.so.0"]);
    site.job("./program").run().succeeds().prints("real");
    std::fs::remove_file(site.path().join("libmpicxx.so.0")).unwrap();
    site.job("./program").run().succeeds().does_not_complain();
}

#[test]
fn other_programs_load_no_mpi_and_keep_their_variables() {
    let shows = r#"grep -c libmpi /proc/$$/maps; echo "$GLIBC_TUNABLES""#;
    let mut job = script("", shows);
    let tunable = "glibc.malloc.tcache_count=3";
    job.env("GLIBC_TUNABLES", tunable).run().does_not_complain().prints_lines(&["0", tunable]);
}

#[test]
fn large_thread_storage_still_fits() {
    let site = Site::new();
    for (name, bytes) in [("small", 8 << 10), ("large", 1 << 20)] {
        let storage =
            format!(r#"__thread __attribute__((tls_model("initial-exec"))) char {name}[{bytes}];"#);
        site.library(name, &format!("{storage} int use_{name}(void) {{ return {name}[9]; }}"));
    }
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **words) { printf("%s %s\n", words[1], getenv("GLIBC_TUNABLES")); }"#;
    site.compile("program", source, &["small", "large"]);
    let mut job = site.job("./program once");
    let outcome = job.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=3").run().succeeds();
    let outcome = outcome.does_not_complain().prints("once glibc.malloc.tcache_count=3:");
    assert_eq!(outcome.stdout.lines().count(), 1);
}

#[test]
fn the_users_own_audit_library_still_runs() {
    let site = Site::new();
    site.library("libmpi.so.12", OTHER_MPI);
    site.compile("program", STARTS_MPI, &["libmpi.so.12"]);
    site.library(
        "mine.so",
        r#"long write(int, const char *, long);
        unsigned la_version(unsigned version) { write(1, "audited\n", 8); return version; }"#,
    );
    ran_on(site.job("-env LD_AUDIT ./mine.so ./program").run(), "libmpi.so.12").prints("audited");
}

#[test]
fn a_job_inside_a_job_has_one_audit_library() {
    let mut job = mpiexec();
    job.arg(prefix().join("bin/mpiexec")).args(["printenv", "LD_AUDIT"]);
    let ours = prefix().canonicalize().unwrap().join("lib/cohort/audit.so");
    job.run().succeeds().prints_lines(&[ours.to_str().unwrap()]);
}

#[test]
fn open_mpis_flags_and_variables_work() {
    let place = "echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_NODE_RANK";
    for (flags, lines) in [
        ("--mca btl ^tcp --map-by :OVERSUBSCRIBE -c 3", ["0/3 0", "1/3 1", "2/3 2"]),
        ("-launcher fork -H a:2,b --map-by slot", ["0/3 0", "1/3 1", "2/3 0"]),
        ("-launcher fork -H a:2,b --map-by node", ["0/3 0", "1/3 0", "2/3 1"]),
        ("-launcher fork -H a,b --map-by ppr:2:node:PE=1 -np 3", ["0/3 0", "1/3 1", "2/3 0"]),
    ] {
        script(flags, place).run().succeeds().prints_lines(&lines);
    }
    script("--map-by ppr:2:socket", "true").run().exits_with(2).complains("'ppr:2:socket'");
    script("--timeout 0.1", "sleep 1000").run().exits_with(124);
}
