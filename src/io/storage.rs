//! An open file as the system sees it: whole reads and writes, and errors with MPI's classes.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{NFS_SUPER_MAGIC, fstatfs};

use super::{Direction, Mode};
use crate::ensure;
use crate::error::{Class, Error, Result};

/// Programs written for ROMIO name a file system before a colon. All of these have POSIX calls.
const PREFIXES: &[&str] =
    &["ufs", "nfs", "xfs", "gpfs", "lustre", "panfs", "pvfs2", "beegfs", "quobyte", "ime", "daos"];

pub struct Storage {
    file: fs::File,
    /// Absolute, since the program may change directory before the file is deleted.
    path: PathBuf,
    /// The system's range locks do not keep threads apart.
    exclusive: Mutex<()>,
    /// Whether this rank has anything to flush. Even an idle flush waits for the disk.
    changed: AtomicBool,
    /// NFS writes back whole pages and reads from its cache, except under a lock.
    always_locks: bool,
}

fn path_of(name: &[u8]) -> Result<PathBuf> {
    let after = |prefix: &&str| {
        let (head, rest) = name.split_at_checked(prefix.len())?;
        rest.strip_prefix(b":").filter(|_| head.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    let name = PREFIXES.iter().find_map(after).unwrap_or(name);
    ensure!(!name.is_empty(), BadFile, "filename is empty");
    let path = Path::new(OsStr::from_bytes(name));
    path::absolute(path).map_err(|error| failure("find", path, error))
}

fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    let class = match error.raw_os_error().unwrap_or_default() {
        libc::ENOENT => Class::NoSuchFile,
        libc::EEXIST => Class::FileExists,
        libc::EACCES | libc::EPERM => Class::Access,
        libc::EROFS => Class::ReadOnly,
        libc::ENOSPC => Class::NoSpace,
        libc::EDQUOT => Class::Quota,
        libc::ENOMEM => Class::NoMem,
        libc::EBUSY | libc::ETXTBSY => Class::FileInUse,
        libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP => Class::BadFile,
        _ => Class::Io,
    };
    // The path goes last, since a long one is cut off.
    Error::new(class, format_args!("{error}, trying to {action} {}", path.display()))
}

pub fn delete(name: &[u8]) -> Result {
    remove(&path_of(name)?)
}

fn remove(path: &Path) -> Result {
    fs::remove_file(path).map_err(|error| failure("delete", path, error))
}

impl Storage {
    pub fn open(name: &[u8], mode: Mode, permissions: u32, spans_nodes: bool) -> Result<Self> {
        let (path, mut options) = (path_of(name)?, OpenOptions::new());
        options.read(mode.read).write(mode.write).mode(permissions);
        options.create(mode.create).create_new(mode.create && mode.exclusive);
        let opened = options.open(&path).and_then(|file| match file.metadata()?.is_dir() {
            true => Err(io::Error::from_raw_os_error(libc::EISDIR)),
            false => Ok(file),
        });
        let file = opened.map_err(|error| failure("open", &path, error))?;
        let is_nfs = || fstatfs(&file).is_ok_and(|system| system.f_type == NFS_SUPER_MAGIC);
        Ok(Self {
            always_locks: spans_nodes && mode.write && is_nfs(),
            file,
            path,
            exclusive: Mutex::new(()),
            changed: mode.create.into(),
        })
    }

    fn report<T>(&self, action: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| failure(action, &self.path, error))
    }

    fn report_change(&self, action: &str, outcome: io::Result<()>) -> Result {
        self.changed.store(true, Relaxed);
        self.report(action, outcome)
    }

    pub fn size(&self) -> Result<usize> {
        self.report("measure", self.file.metadata()).map(|metadata| metadata.len() as usize)
    }

    pub fn resize(&self, size: usize) -> Result {
        self.report_change("resize", self.file.set_len(size as u64))
    }

    pub fn preallocate(&self, size: usize) -> Result {
        // SAFETY: the call takes no pointer.
        let code = unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size as i64) };
        let done = code == 0 || size == 0;
        self.report_change(
            "preallocate",
            if done { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) },
        )
    }

    /// Returns how many bytes there were before the end of the file.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            match self.file.read_at(&mut bytes[done..], (offset + done) as u64) {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => done += self.report("read", outcome)?,
            }
        }
        Ok(done)
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result {
        self.report_change("write", self.file.write_all_at(bytes, offset as u64))
    }

    pub fn sync(&self) -> Result {
        if !self.changed.swap(false, Relaxed) {
            return Ok(());
        }
        match self.file.sync_data() {
            // A device such as /dev/null has nothing to flush.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            outcome => {
                self.report("flush", outcome.inspect_err(|_| self.changed.store(true, Relaxed)))
            }
        }
    }

    /// A network file system may report a failed write only when a descriptor is closed.
    pub fn check_delayed_writes(&self) -> Result {
        let copy = self.report("close", self.file.try_clone())?;
        // SAFETY: we own the descriptor.
        self.report("close", checked(unsafe { libc::close(copy.into_raw_fd()) }))
    }

    pub fn remove(&self) -> Result {
        remove(&self.path)
    }

    /// Runs `work` on `range`. If it is `atomic`, no atomic access conflicts with it meanwhile.
    pub fn guarded(
        &self,
        atomic: bool,
        direction: Direction,
        range: impl FnOnce() -> Range<usize>,
        work: impl FnOnce() -> Result,
    ) -> Result {
        let Some(range) =
            (atomic || self.always_locks).then(range).filter(|range| !range.is_empty())
        else {
            return work();
        };
        let _alone = self.exclusive.lock().unwrap();
        self.lock(
            if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK },
            &range,
        )?;
        work().and(self.lock(libc::F_UNLCK, &range))
    }

    fn lock(&self, kind: i32, range: &Range<usize>) -> Result {
        let lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: range.start as i64,
            l_len: range.len() as i64,
            l_pid: 0,
        };
        loop {
            // SAFETY: the command takes this structure.
            match checked(unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) })
            {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return self.report("lock", outcome),
            }
        }
    }
}

fn checked(result: i32) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
