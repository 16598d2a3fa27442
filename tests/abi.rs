//! Our headers and libraries against MPICH's own, for both binary interfaces.

mod common;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Run, command, mpiexec, prefix, root, tool};

const TYPES: &str = "MPI_Aint MPI_Count MPI_Offset MPI_Comm MPI_Datatype MPI_Errhandler \
    MPI_File MPI_Group MPI_Info MPI_Message MPI_Op MPI_Request MPI_Session MPI_Win MPI_Status \
    MPI_T_enum MPI_T_cvar_handle MPI_T_pvar_handle MPI_T_pvar_session \
    MPI_T_event_registration MPI_T_event_instance MPI_T_cb_safety MPI_T_source_order";
const STATUS_FIELDS: &str = "MPI_SOURCE MPI_TAG MPI_ERROR";

struct Abi {
    /// The compiler's flag that makes `mpi.h` choose it.
    flag: &'static str,
    library: &'static str,
    /// Whether it has MPICH's extensions and Fortran conversions.
    extended: bool,
    more_types: &'static str,
    fields: &'static [(&'static str, &'static str)],
}

const ABIS: [Abi; 2] = [
    Abi {
        flag: "-UMPI_ABI",
        library: "lib/libmpi.so.12",
        extended: true,
        more_types: "MPI_Fint MPI_F08_status MPIX_Iov MPIX_Stream MPIX_Grequest_class",
        fields: &[
            ("MPI_Status", STATUS_FIELDS),
            ("MPI_F08_status", STATUS_FIELDS),
            ("MPIX_Iov", "iov_base iov_len"),
        ],
    },
    Abi {
        flag: "-DMPI_ABI",
        library: "lib/libmpi_abi.so.1",
        extended: false,
        more_types: "",
        fields: &[("MPI_Status", STATUS_FIELDS)],
    },
];

fn reference() -> PathBuf {
    command(root().join("compat-tests/mpi-prefix")).run().succeeds().stdout.trim().into()
}

/// The compiler, given `source` after the `mpi.h` of `prefix`.
fn compiler(abi: &Abi, prefix: &Path, directory: &Path, source: &str) -> Command {
    let file = directory.join("probe.c");
    std::fs::write(&file, format!("#include <mpi.h>\n{source}")).unwrap();
    let mut compiler = command("cc");
    compiler
        .current_dir(directory)
        .args(["-DMPICH_SKIP_MPICXX", abi.flag])
        .arg("-I")
        .arg(prefix.join("include"))
        .arg(file);
    compiler
}

fn is_constant(abi: &Abi, name: &str) -> bool {
    let public = name.starts_with("MPI_") || abi.extended && name.starts_with("MPIX_");
    public && !name.contains(|letter: char| letter.is_lowercase())
}

/// The macros that have a value, and the enumerators.
fn constant_names(abi: &Abi, prefix: &Path, directory: &Path) -> BTreeSet<String> {
    let text =
        compiler(abi, prefix, directory, "").args(["-E", "-dD", "-P"]).run().succeeds().stdout;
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
    macros.chain(enumerators).filter(|name| is_constant(abi, name)).map(String::from).collect()
}

/// A line for each constant, type and field.
fn facts(abi: &Abi, prefix: &Path, directory: &Path, constants: &BTreeSet<String>) -> String {
    let mut numbers = Vec::new();
    for name in constants {
        numbers.extend([name.clone(), format!("sizeof({name})")]);
    }
    for name in TYPES.split_whitespace().chain(abi.more_types.split_whitespace()) {
        numbers.extend([format!("sizeof({name})"), format!("_Alignof({name})")]);
    }
    for (name, fields) in abi.fields {
        numbers.extend(fields.split(' ').map(|field| format!("offsetof({name}, {field})")));
    }
    let prints: String = numbers
        .iter()
        .map(|number| format!("printf(\"{number} %ld\\n\", (long)({number}));\n"))
        .collect();
    let source = format!("#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}");
    compiler(abi, prefix, directory, &source).run().succeeds();
    command(directory.join("a.out")).run().succeeds().stdout
}

#[test]
fn constants_and_layouts_are_mpichs() {
    let (directory, reference) = (tempfile::tempdir().unwrap(), reference());
    for abi in &ABIS {
        let names = constant_names(abi, &reference, directory.path());
        assert!(names.len() > 350, "only {} constants were found", names.len());
        assert_eq!(constant_names(abi, prefix(), directory.path()), names);
        let [ours, theirs] =
            [prefix(), &reference].map(|prefix| facts(abi, prefix, directory.path(), &names));
        for (ours, theirs) in ours.lines().zip(theirs.lines()) {
            assert_eq!(ours, theirs);
        }
    }
}

fn prototypes(abi: &Abi) -> String {
    let header = std::fs::read_to_string(root().join("include/mpi_prototypes.h")).unwrap();
    let common = header.split_once("#ifndef MPI_ABI_VERSION").unwrap().0;
    if abi.extended { header } else { common.into() }
}

fn declared(header: &str) -> BTreeSet<&str> {
    let calls = header.lines().filter(|line| line.ends_with(");") && !line.starts_with("typedef"));
    calls.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next()).collect()
}

/// A compiler rejects a second declaration that differs from the first.
#[test]
fn prototypes_are_mpichs() {
    let directory = tempfile::tempdir().unwrap();
    for abi in &ABIS {
        let header = prototypes(abi);
        // MPICH makes the handle conversions macros, and those would rewrite our declarations.
        let undefine: String =
            declared(&header).iter().map(|name| format!("#undef {name}\n")).collect();
        // Its header for the standard ABI lacks the types of the extensions that its library has.
        let types = "typedef int MPIX_Grequest_class; typedef struct MPIX_Iov MPIX_Iov;\n";
        let source = undefine + types + &header;
        let mut compiler = compiler(abi, &reference(), directory.path(), &source);
        compiler.args(["-fsyntax-only", "-w"]).run().succeeds();
    }
}

fn exports(prefix: &Path, abi: &Abi) -> BTreeSet<String> {
    let mut nm = command("nm");
    nm.args(["-D", "--defined-only", "-j"]).arg(prefix.join(abi.library));
    nm.run().succeeds().stdout.lines().map(String::from).collect()
}

#[test]
fn every_declared_call_is_exported_under_both_names() {
    let is_call = |name: &&str| {
        !name.starts_with("MPIR_")
            && !name.starts_with("MPII_")
            && name.contains(|letter: char| letter.is_lowercase())
    };
    for abi in &ABIS {
        let (symbols, header) = (exports(prefix(), abi), prototypes(abi));
        let exported: BTreeSet<_> = symbols.iter().map(String::as_str).filter(is_call).collect();
        assert_eq!(exported, declared(&header));
        assert!(
            exported
                .iter()
                .all(|name| name.starts_with('P') || exported.contains(&*format!("P{name}")))
        );
    }
}

/// What `libmpifort` and `libmpicxx` of MPICH 5.0.2 import. Its wheel has neither.
const PRIVATE: &str = "MPII_Comm_get_attr MPII_Comm_set_attr MPII_Type_get_attr \
    MPII_Type_set_attr MPII_Win_get_attr MPII_Win_set_attr MPII_Keyval_set_proxy \
    MPII_Grequest_set_lang_f77 MPIR_fortran_false MPIR_fortran_true MPIR_Dup_fn \
    MPIR_F08_MPI_STATUS_IGNORE_OBJ MPIR_F08_MPI_STATUSES_IGNORE_OBJ";

#[test]
fn every_symbol_of_mpichs_is_exported() {
    for abi in &ABIS {
        let [ours, theirs] = [prefix(), &reference()].map(|prefix| exports(prefix, abi));
        let is_public = |name: &&str| {
            ["MPI_", "MPIX_"].iter().any(|start| name.trim_start_matches('P').starts_with(start))
        };
        let private = PRIVATE.split(' ').filter(|_| abi.extended);
        let needed = theirs.iter().map(String::as_str).filter(is_public).chain(private);
        let missing: Vec<_> = needed.filter(|&name| !ours.contains(name)).collect();
        assert!(missing.is_empty(), "{} lacks {missing:?}", abi.library);
    }
}

#[test]
fn our_own_programs_run_on_the_standard_abi() {
    let directory = tempfile::tempdir().unwrap();
    let runs = [
        ("transfers", "random_partitions", "2"),
        ("sessions", "around_the_world", "3"),
        ("bad_transfers", "truncation", "2"),
        ("tools", "", "1"),
    ];
    for (name, scenario, ranks) in runs {
        let (program, source) = (directory.path().join(name), format!("tests/programs/{name}.c"));
        tool("mpicc_abi").arg(root().join(source)).arg("-o").arg(&program).run().succeeds();
        let mut job = mpiexec();
        job.env("COHORT_VERBOSE", "1").args(["-n", ranks]).arg(program).arg(scenario);
        job.run().succeeds().complains("ABI standard");
    }
}

#[test]
fn generated_files_are_fresh() {
    command(root().join("tools/python"))
        .arg(root().join("tools/generate/generate.py"))
        .arg("--check")
        .run()
        .succeeds();
}
