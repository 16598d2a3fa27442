//! One program of a job, and how a process is started from it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::{Failure, substitution};
use crate::error::Doing;

/// The statuses that shells give to a program that is missing, and to one that cannot be run.
const NOT_FOUND: u8 = 127;
pub const CANNOT_RUN: u8 = 126;

/// Which of `mpiexec`'s own variables a rank gets.
#[derive(Clone, Serialize, Deserialize)]
pub enum Inherit {
    All,
    Only(Vec<String>),
}

/// Paths are `OsString`s, which travel whatever their bytes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// The program's name and its arguments.
    pub command: Vec<OsString>,
    pub ranks: usize,
    pub directory: Option<OsString>,
    /// Directories to look in before `PATH`.
    pub search: Vec<OsString>,
    pub inherit: Option<Inherit>,
    /// Later ones win.
    pub variables: Vec<(OsString, OsString)>,
    /// Leaves the choice of MPI library to the loader.
    pub keeps_own_mpi: bool,
}

/// A [`Program`] whose file and directory exist.
pub struct Located<'a> {
    program: &'a Program,
    file: PathBuf,
    directory: Option<PathBuf>,
}

impl Program {
    pub fn name(&self) -> &OsStr {
        &self.command[0]
    }

    /// Looks on `PATH` and then in the working directory, as Intel's and Open MPI's launchers do.
    pub fn locate(&self) -> Result<Located<'_>, Failure> {
        let directory = self.directory.as_ref().map(Path::new).map(enterable).transpose()?;
        let mut places: Vec<_> = self.search.iter().map(PathBuf::from).collect();
        if !self.name().as_bytes().contains(&b'/') {
            let own = self.variables.iter().rfind(|(name, _)| name == "PATH");
            let search = own.map(|(_, value)| value.clone()).or_else(|| env::var_os("PATH"));
            places.extend(env::split_paths(&search.unwrap_or("/usr/bin:/bin".into())));
        }
        places.push(PathBuf::new());
        let base = directory.as_deref().unwrap_or(Path::new("."));
        let files = || places.iter().map(|place| base.join(place).join(self.name()));
        let name = self.name().display();
        match files().find(|file| access(file, Access::EXEC_OK).is_ok() && file.is_file()) {
            Some(file) => Ok(Located { program: self, file, directory }),
            None if files().any(|file| file.exists()) => {
                Err(Failure::new(CANNOT_RUN, format!("'{name}' is not an executable file")))
            }
            None => Err(Failure::new(NOT_FOUND, format!("cannot find the program '{name}'"))),
        }
    }
}

fn enterable(directory: &Path) -> crate::error::Result<PathBuf> {
    let action = format!("enter the directory '{}'", directory.display());
    access(directory.join("."), Access::EXEC_OK).doing(&action)?;
    path::absolute(directory).doing(&action)
}

impl Located<'_> {
    pub fn command(&self) -> Command {
        let program = self.program;
        let mut command = Command::new(&self.file);
        command.arg0(program.name()).args(&program.command[1..]);
        if let Some(Inherit::Only(names)) = &program.inherit {
            let kept = names.iter().filter_map(|name| Some((name, env::var_os(name)?)));
            command.env_clear().envs(kept);
        }
        if let Some(directory) = &self.directory {
            command.current_dir(directory).env("PWD", directory);
        }
        command.envs(program.variables.iter().cloned());
        if !program.keeps_own_mpi {
            substitution::arrange(&mut command, !matches!(program.inherit, Some(Inherit::Only(_))));
        }
        command
    }
}
