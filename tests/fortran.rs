//! The Fortran libraries, with programs built against them and against the libraries they replace.

mod common;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Run, command, make, prefix, root};

/// Runs `script` in an empty directory, with the sources in `$S` and the prefix in `$COHORT`.
fn shell(script: &str) -> (Command, tempfile::TempDir) {
    let (mut shell, place) =
        (command(root().join("tests/with-tools")), tempfile::tempdir().unwrap());
    shell.args(["sh", "-ec", &format!("PATH=$COHORT/bin:$PATH; {script}")]).current_dir(&place);
    shell.env("S", root().join("tests/programs/fortran")).env("COHORT", prefix());
    shell.env("MPIEXEC_TIMEOUT", "120").env("COHORT_VERBOSE", "1");
    (shell, place)
}

#[track_caller]
fn passes(script: &str) {
    shell(script).0.run().succeeds().prints("passed").complains("cohort:");
}

fn peer(name: &str) -> PathBuf {
    let outcome = command(root().join("compat-tests/mpi-prefix")).arg(name).run().succeeds();
    outcome.stdout.trim_end().into()
}

/// A script that builds the bindings' test with one of Debian's MPIs, as `header` and `module`.
fn built_with_debians(name: &str, flags: &str) -> String {
    format!(
        r#"ROOT='{}'; LIB=$(echo "$ROOT"/usr/lib/*-linux-*)
        HEADERS=$(dirname "$(find "$ROOT" -type f -name mpi.h | grep {name} | head -1)")
        cc -c -I"$HEADERS" "$S/bindings.c" -o main.o
        build() {{
            gfortran -w -fallow-argument-mismatch -I"$HEADERS" -I"$(echo "$LIB"/fortran/*/{name})" \
                main.o "$S/bindings.F90" "$@" -L"$LIB" -Wl,-rpath,"$LIB",--allow-shlib-undefined {flags}
        }}
        build -o header; build -DMODULE -o module"#,
        peer(&format!("debian-{name}")).display()
    )
}

fn symbols(library: &Path, which: &str) -> BTreeSet<String> {
    let outcome = command("nm").args(["-D", "-j", which]).arg(library).run().succeeds();
    outcome.stdout.lines().map(String::from).collect()
}

#[test]
fn attributes_pass_between_all_writers_and_readers() {
    passes(
        r#"mpicc -c "$S/attributes.c" -o main.o; mpifort main.o "$S/attributes.f90"; mpiexec -n 1 ./a.out"#,
    );
}

#[test]
fn array_sections_work_in_every_kind_of_call() {
    passes(r#"mpifort -std=f2018 -O1 "$S/sections.f90"; mpiexec -n 3 ./a.out"#);
}

#[test]
fn arguments_are_converted_in_both_older_interfaces() {
    passes(
        r#"mpicc -c "$S/bindings.c" -o main.o
        mpif77 -w main.o "$S/bindings.F90" -o header; mpiexec -n 3 ./header
        mpif90 -DMODULE main.o "$S/bindings.F90" -o module; mpiexec -n 3 ./module"#,
    );
}

#[test]
fn programs_built_with_mpich_run() {
    let build = built_with_debians("mpich", "-DLACKS_DECLARATIONS -lmpichfort -lmpich");
    passes(&format!("{build}; mpiexec -n 3 ./header; mpiexec -n 3 ./module"));
}

#[test]
fn programs_built_with_open_mpi_run() {
    let build = built_with_debians(
        "openmpi",
        "-DLACKS_MPI_4 -lmpi_usempi_ignore_tkr -lmpi_mpifh -l:libmpi.so.40",
    );
    passes(&format!("{build}; mpiexec -n 3 ./header; mpiexec -n 3 ./module"));
}

#[test]
fn mpichs_own_language_libraries_find_all_that_they_import() {
    let ours = symbols(&prefix().join("lib/libmpi.so.12"), "--defined-only");
    let lib = peer("debian-mpich").join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    for library in ["libmpichfort.so.12", "libmpichcxx.so.12"] {
        let imports = symbols(&lib.join(library), "--undefined-only");
        let missing: Vec<_> =
            imports.difference(&ours).filter(|name| name.contains("MPI")).collect();
        assert!(imports.contains("MPI_Init") && missing.is_empty(), "{library}: {missing:?}");
    }
}

#[test]
fn without_gfortran_make_says_what_it_leaves_out() {
    prefix();
    make().arg("FC=no-such-compiler").run().succeeds().prints("mpifort are left out");
}
