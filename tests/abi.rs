//! Our header against MPICH's own: constants, layouts and prototypes.

mod common;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Run, command, prefix, root};

const TYPES: &str = "MPI_Aint MPI_Count MPI_Offset MPI_Fint MPI_Comm MPI_Datatype MPI_Errhandler \
    MPI_File MPI_Group MPI_Info MPI_Message MPI_Op MPI_Request MPI_Session MPI_Win MPI_Status \
    MPI_F08_status MPI_T_enum MPI_T_cvar_handle MPI_T_pvar_handle MPI_T_pvar_session \
    MPI_T_event_registration MPI_T_event_instance MPI_T_cb_safety MPI_T_source_order MPIX_Iov \
    MPIX_Stream";
const FIELDS: [(&str, &str); 3] = [
    ("MPI_Status", "MPI_SOURCE MPI_TAG MPI_ERROR"),
    ("MPI_F08_status", "MPI_SOURCE MPI_TAG MPI_ERROR"),
    ("MPIX_Iov", "iov_base iov_len"),
];

fn reference() -> PathBuf {
    command(root().join("compat-tests/mpi-prefix")).run().succeeds().stdout.trim().into()
}

/// The compiler, given `source` after the `mpi.h` of `prefix`.
fn compiler(prefix: &Path, directory: &Path, source: &str) -> Command {
    let file = directory.join("probe.c");
    std::fs::write(&file, format!("#include <mpi.h>\n{source}")).unwrap();
    let mut compiler = command("cc");
    compiler
        .current_dir(directory)
        .arg("-DMPICH_SKIP_MPICXX")
        .arg("-I")
        .arg(prefix.join("include"))
        .arg(file);
    compiler
}

fn is_constant(name: &str) -> bool {
    let public = name.starts_with("MPI_") || name.starts_with("MPIX_");
    public && !name.contains(|letter: char| letter.is_lowercase())
}

/// The macros that have a value, and the enumerators.
fn constant_names(prefix: &Path, directory: &Path) -> BTreeSet<String> {
    let text = compiler(prefix, directory, "").args(["-E", "-dD", "-P"]).run().succeeds().stdout;
    let macros = text.lines().filter_map(|line| {
        let (name, value) = line.strip_prefix("#define ")?.split_once(' ')?;
        (!value.trim().is_empty() && !value.contains('"') && !name.ends_with("DUP_FN"))
            .then_some(name)
    });
    let enumerations = text.split("enum ").filter_map(|rest| {
        let (tag, members) = rest.split_once('{')?;
        members.split_once('}').filter(|_| !tag.contains(';'))
    });
    let enumerators = enumerations.flat_map(|(members, _)| {
        members.split(',').filter_map(|member| member.split_whitespace().next())
    });
    // MPICH numbers its own entry points in an enumeration of names that end in _T.
    let enumerators = enumerators.filter(|name| !name.ends_with("_T"));
    macros.chain(enumerators).filter(|name| is_constant(name)).map(String::from).collect()
}

/// A line for each constant, type and field.
fn facts(prefix: &Path, directory: &Path, constants: &BTreeSet<String>) -> String {
    let mut numbers = Vec::new();
    for name in constants {
        numbers.extend([name.clone(), format!("sizeof({name})")]);
    }
    for name in TYPES.split_whitespace() {
        numbers.extend([format!("sizeof({name})"), format!("_Alignof({name})")]);
    }
    for (name, fields) in FIELDS {
        numbers.extend(fields.split(' ').map(|field| format!("offsetof({name}, {field})")));
    }
    let prints: String = numbers
        .iter()
        .map(|number| format!("printf(\"{number} %ld\\n\", (long)({number}));\n"))
        .collect();
    let source = format!("#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}");
    compiler(prefix, directory, &source).run().succeeds();
    command(directory.join("a.out")).run().succeeds().stdout
}

#[test]
fn constants_and_layouts_are_mpichs() {
    let (directory, reference) = (tempfile::tempdir().unwrap(), reference());
    let names = constant_names(&reference, directory.path());
    assert!(names.len() > 350, "only {} constants were found", names.len());
    assert_eq!(constant_names(prefix(), directory.path()), names);
    let [ours, theirs] =
        [prefix(), &reference].map(|prefix| facts(prefix, directory.path(), &names));
    for (ours, theirs) in ours.lines().zip(theirs.lines()) {
        assert_eq!(ours, theirs);
    }
}

fn prototypes() -> String {
    std::fs::read_to_string(root().join("include/mpi_prototypes.h")).unwrap()
}

fn declared(header: &str) -> BTreeSet<&str> {
    let calls = header.lines().filter(|line| line.ends_with(");") && !line.starts_with("typedef"));
    calls.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next()).collect()
}

/// A compiler rejects a second declaration that differs from the first.
#[test]
fn prototypes_are_mpichs() {
    let directory = tempfile::tempdir().unwrap();
    let header = prototypes();
    // MPICH makes the handle conversions macros, and those would rewrite our declarations.
    let undefine: String =
        declared(&header).iter().map(|name| format!("#undef {name}\n")).collect();
    let mut compiler = compiler(&reference(), directory.path(), &(undefine + &header));
    compiler.args(["-fsyntax-only", "-w"]).run().succeeds();
}

#[test]
fn every_declared_call_is_exported_under_both_names() {
    let library = prefix().join("lib/libmpi.so.12");
    let symbols =
        command("nm").args(["-D", "--defined-only", "-j"]).arg(library).run().succeeds().stdout;
    let is_call = |name: &&str| {
        !name.starts_with("MPIR_")
            && !name.starts_with("MPII_")
            && name.contains(|letter: char| letter.is_lowercase())
    };
    let exported: BTreeSet<_> = symbols.lines().filter(is_call).collect();
    assert_eq!(exported, declared(&prototypes()));
    assert!(
        exported
            .iter()
            .all(|name| name.starts_with('P') || exported.contains(&*format!("P{name}")))
    );
}

#[test]
fn generated_files_are_fresh() {
    command(root().join("tools/python"))
        .arg(root().join("tools/generate/generate.py"))
        .arg("--check")
        .run()
        .succeeds();
}
