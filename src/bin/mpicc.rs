//! The compiler wrappers. The name that this program is run by chooses the language and the ABI.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

struct Language {
    wrapper: &'static str,
    compiler: &'static str,
    /// The variable and the flag that name another compiler.
    variable: &'static str,
    flag: &'static str,
    libraries: &'static [&'static str],
}

const C: Language = Language {
    wrapper: "mpicc",
    compiler: "cc",
    variable: "MPICH_CC",
    flag: "-cc=",
    libraries: &["-lmpi"],
};
const CXX: Language =
    Language { wrapper: "mpicxx", compiler: "c++", variable: "MPICH_CXX", flag: "-cxx=", ..C };
/// With `mpif.h`, one routine takes buffers of many types, which gfortran would refuse.
const FORTRAN: Language = Language {
    wrapper: "mpifort",
    compiler: "gfortran -fallow-argument-mismatch",
    variable: "MPICH_FC",
    flag: "-fc=",
    libraries: &["-lmpifort", "-lmpi"],
};
const FORTRAN_77: Language =
    Language { wrapper: "mpif77", variable: "MPICH_F77", flag: "-f77=", ..FORTRAN };

/// With one of these, the compiler stops before linking.
const NOT_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

/// What build systems ask, in MPICH's and in Open MPI's words.
enum Question {
    Command,
    CompileCommand,
    CompileFlags,
    LinkFlags,
    Version,
}

impl Question {
    fn from_argument(argument: &OsStr) -> Option<Self> {
        let flag = argument.to_str()?.strip_prefix('-')?;
        Some(match flag.strip_prefix('-').unwrap_or(flag) {
            "show" | "showme" | "link-info" | "link_info" => Self::Command,
            "compile-info" | "compile_info" => Self::CompileCommand,
            "showme:compile" | "show-compile-info" => Self::CompileFlags,
            "showme:link" | "show-link-info" => Self::LinkFlags,
            "showme:version" => Self::Version,
            _ => return None,
        })
    }
}

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap_or_default();
    let name = Path::new(&name).file_name().unwrap_or_default().to_string_lossy();
    let language = match &name {
        name if name.contains("cxx") || name.contains("++") => CXX,
        name if name.contains("f77") => FORTRAN_77,
        name if name.contains("fort") || name.contains("f90") => FORTRAN,
        _ => C,
    };
    match wrap(&language, name.ends_with("_abi"), arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn wrap(language: &Language, mut standard_abi: bool, arguments: env::ArgsOs) -> io::Result<()> {
    let mut compiler = env::var_os(language.variable).unwrap_or_default();
    let (mut question, mut own) = (None, Vec::new());
    for argument in arguments {
        if let Some(chosen) = argument.as_bytes().strip_prefix(language.flag.as_bytes()) {
            compiler = OsStr::from_bytes(chosen).into();
        } else if argument == "-mpi-abi" || argument == "-mpi_abi" {
            standard_abi = true;
        } else if let Some(asked) = Question::from_argument(&argument) {
            question = Some(asked);
        } else {
            own.push(argument);
        }
    }
    let prefix = cohort::launch::prefix()?;
    let mut compile_flags = vec![joined("-I", &prefix.join("include"))];
    compile_flags.extend(standard_abi.then(|| "-DMPI_ABI".into()));
    if standard_abi && language.libraries != C.libraries {
        return Err(io::Error::other("the standard ABI has no Fortran library"));
    }
    let libraries = if standard_abi { &["-lmpi_abi"] } else { language.libraries };
    let link_flags = link_flags(&prefix.join("lib"), libraries);
    let mut command =
        [words(&compiler, language.compiler), compile_flags.clone(), own.clone()].concat();
    let stops_early = own.iter().any(|argument| NOT_LINKING.iter().any(|flag| argument == flag));
    let links = match question {
        Some(Question::CompileCommand) => false,
        Some(_) => !stops_early,
        // With our library as its only input, `mpicc -v` would try to link a program.
        None => !stops_early && own.iter().any(|argument| is_input(argument.as_bytes())),
    };
    if links {
        command.extend(link_flags.clone());
    }
    let version = || writeln!(io::stdout(), "{} for Cohort {}", language.wrapper, cohort::VERSION);
    match question {
        Some(Question::Command | Question::CompileCommand) => show(&command),
        Some(Question::CompileFlags) => show(&compile_flags),
        Some(Question::LinkFlags) => show(&link_flags),
        Some(Question::Version) => version(),
        None => {
            if own == ["-v"] {
                version()?;
            }
            // If the variable names a wrapper like this one, that must not call itself for ever.
            let error =
                Command::new(&command[0]).args(&command[1..]).env_remove(language.variable).exec();
            let (compiler, variable) = (command[0].display(), language.variable);
            Err(io::Error::other(format!(
                "cannot run '{compiler}': {error}; {variable} names the compiler"
            )))
        }
    }
}

/// Splits a compiler such as `ccache gcc`.
fn words(compiler: &OsStr, default: &str) -> Vec<OsString> {
    let words = compiler.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(|word| OsStr::from_bytes(word).into()).collect();
    if words.is_empty() { default.split(' ').map(OsString::from).collect() } else { words }
}

fn is_input(argument: &[u8]) -> bool {
    !matches!(argument, [b'-', _, ..])
        || argument.starts_with(b"-l")
        || argument.starts_with(b"-Wl,")
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// The run path finds the library with nothing set. As a `RUNPATH`, it yields to `LD_LIBRARY_PATH`.
fn link_flags(lib: &Path, libraries: &[&str]) -> Vec<OsString> {
    let run_path = if lib.as_os_str().as_bytes().contains(&b',') {
        vec!["-Xlinker".into(), joined("-rpath=", lib)]
    } else {
        vec![joined("-Wl,-rpath,", lib)]
    };
    let rest = ["-Wl,--enable-new-dtags"].iter().chain(libraries).map(OsString::from);
    [vec![joined("-L", lib)], run_path, rest.collect()].concat()
}

fn show(words: &[OsString]) -> io::Result<()> {
    let words: Vec<_> = words.iter().map(|word| quoted(word.as_bytes())).collect();
    io::stdout().write_all(&[words.join(&b' '), vec![b'\n']].concat())
}

/// Quotes a word for a shell, in the one way that CMake reads too: `-I"/my path"`.
fn quoted(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| {
        byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_+=,./:@%".contains(byte)
    };
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.into();
    }
    let flag = [&b"-I"[..], b"-L", b"-Wl,"].into_iter().find(|flag| word.starts_with(flag));
    let mut text = [flag.unwrap_or_default(), b"\""].concat();
    for &byte in &word[text.len() - 1..] {
        if b"\"$\\`".contains(&byte) {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text.push(b'"');
    text
}
