//! Makes a rank load Cohort, whichever MPI its program was linked to. `audit/` does the work.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

const AUDIT: &str = "LD_AUDIT";
const VALGRIND: &str = "VALGRIND_OPTS";
const LIBRARY: &str = "lib/cohort/audit.so";

/// Adds our audit library after the user's own. `inherits` says whether `command` gets our variables.
pub fn arrange(command: &mut Command, inherits: bool) {
    let value = |command: &Command, name: &str| {
        let given = command.get_envs().find(|(key, _)| *key == name);
        let value = given.map(|(_, value)| value.map(OsString::from));
        value.unwrap_or_else(|| env::var_os(name).filter(|_| inherits)).unwrap_or_default()
    };
    // A job that runs inside another has a library of ours already.
    let audit = value(command, AUDIT);
    let is_users = |library: &&OsStr| !library.is_empty() && !Path::new(library).ends_with(LIBRARY);
    let libraries = audit.as_bytes().split(|&byte| byte == b':').map(OsStr::from_bytes);
    let users = libraries.filter(is_users).collect::<Vec<_>>().join(OsStr::new(":"));
    let ours = super::prefix().unwrap_or_default().join(LIBRARY);
    command.env(AUDIT, appended(&users, ":", ours.as_os_str()));

    // The loader of a program that qemu runs would complain of a library for another machine.
    let (list, entry) = match users.is_empty() {
        true => ("QEMU_UNSET_ENV", AUDIT.into()),
        false => ("QEMU_SET_ENV", appended(AUDIT.as_ref(), "=", &users)),
    };
    command.env(list, appended(&value(command, list), ",", &entry));

    // Valgrind would report that glibc, tidying up after an audit, frees what it should not.
    let options = value(command, VALGRIND);
    command.env(VALGRIND, appended("--run-libc-freeres=no".as_ref(), " ", &options));
}

fn appended(list: &OsStr, separator: &str, item: &OsStr) -> OsString {
    if list.is_empty() { item.into() } else { [list, item].join(separator.as_ref()) }
}
