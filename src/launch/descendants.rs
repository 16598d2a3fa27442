//! Every process below this one, whatever wrappers, groups and sessions lie between.

use std::collections::HashMap;
use std::fs;

use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid,
};

use crate::error::{Doing, Result};

/// Makes orphans below this process its children, so that none drops out of the tree.
pub fn adopt_orphans() -> Result {
    set_child_subreaper(Some(getpid())).doing("adopt the job's orphans")
}

/// Signals the whole tree but the `spared` children's part, and returns the children that took it.
pub fn signal(signal: Signal, spared: &[Pid]) -> Vec<Pid> {
    let mut families = children_by_parent();
    let mut children = families.remove(&getpid()).unwrap_or_default();
    children.retain(|child| !spared.contains(child));
    let mut parents = children.clone();
    children.retain(|&child| kill_process(child, signal).is_ok());
    while let Some(parent) = parents.pop() {
        for pid in families.remove(&parent).unwrap_or_default() {
            let _ = kill_process(pid, signal);
            parents.push(pid);
        }
    }
    children
}

/// Returns when all are gone. It takes several rounds if they fork meanwhile.
pub fn kill(spared: &[Pid]) {
    while let children @ [_, ..] = &signal(Signal::KILL, spared)[..] {
        for &child in children {
            let _ = waitpid(Some(child), WaitOptions::empty());
        }
    }
}

/// The fields of `/proc/PID/stat` after the name, which may hold anything: the state, the parent,
/// the group, the session, the terminal and its foreground group come first.
pub fn status(pid: Pid) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').map(Into::into).collect())
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok()?);
    let family = |entry: fs::DirEntry| {
        let child = pid(entry.file_name().to_str()?)?;
        Some((pid(status(child)?.get(1)?)?, child))
    };
    let mut families = HashMap::<_, Vec<_>>::new();
    // In the /proc of another PID namespace, the same numbers name strangers.
    let own = fs::read_link("/proc/self").ok().and_then(|link| pid(link.to_str()?));
    if own == Some(getpid()) {
        for (parent, child) in
            fs::read_dir("/proc").into_iter().flatten().flatten().flat_map(family)
        {
            families.entry(parent).or_default().push(child);
        }
    }
    families
}
