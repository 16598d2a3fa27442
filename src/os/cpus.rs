//! The CPUs that this process may use, and what they share.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::thread::{CpuSet, sched_getaffinity};

/// The CPUs in this thread's affinity mask, in ascending order. There is at least one.
pub fn allowed() -> Vec<usize> {
    match sched_getaffinity(None) {
        Ok(set) => (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect(),
        // The kernel refuses a mask that is narrower than the machine.
        Err(_) => (0..CpuSet::MAX_CPU).collect(),
    }
}

/// The machine's CPUs, which unlike the allowed ones are the same for all its processes.
pub fn online() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

/// How many CPUs' worth of time the process's cgroup allows, if it sets a limit.
pub fn quota() -> Option<f64> {
    quota_under(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?)
}

fn quota_under(mounts: &Path, memberships: &str) -> Option<f64> {
    let group_of = |controller: &str| {
        memberships.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == controller).then_some(Path::new(group))
        })
    };
    let read = |file: PathBuf| fs::read_to_string(file).ok();
    let positive = |text: &str| text.trim().parse().ok().filter(|&number: &f64| number > 0.0);
    let version_1 = |group: &Path| {
        let number = |file| positive(&read(mounts.join("cpu").join(group).join(file))?);
        Some(number("cpu.cfs_quota_us")? / number("cpu.cfs_period_us")?)
    };
    let version_2 = |group: &Path| {
        let limit = read(mounts.join(group).join("cpu.max"))?;
        let (quota, period) = limit.split_once(' ')?;
        Some(positive(quota)? / positive(period)?)
    };
    // Every enclosing group limits us. A container may see its own group mounted as the root.
    match group_of("cpu") {
        Some(group) => group.ancestors().filter_map(version_1).reduce(f64::min),
        None => group_of("")?.ancestors().filter_map(version_2).reduce(f64::min),
    }
}

/// A part of the machine that one or more CPUs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Resource {
    Thread,
    Core,
    /// The cache of this level that holds data.
    Cache(u8),
    Numa,
    Package,
}

impl Resource {
    /// Reads the names that hwloc's users know, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "hwthread" | "pu" => Self::Thread,
            "core" => Self::Core,
            "l1cache" | "l1dcache" => Self::Cache(1),
            "l2cache" | "l2ucache" => Self::Cache(2),
            "l3cache" | "l3ucache" => Self::Cache(3),
            "numa" | "numanode" => Self::Numa,
            "socket" | "package" => Self::Package,
            _ => return None,
        })
    }

    /// The CPUs that share this resource with `cpu`, itself included, in ascending order.
    /// `None` means that the machine does not say.
    pub fn sharers(self, cpu: usize) -> Option<Vec<usize>> {
        let home = PathBuf::from(format!("/sys/devices/system/cpu/cpu{cpu}"));
        let list = match self {
            Self::Thread => return Some(vec![cpu]),
            Self::Core => home.join("topology/thread_siblings_list"),
            Self::Package => home.join("topology/core_siblings_list"),
            Self::Cache(level) => cache(&home, level)?.join("shared_cpu_list"),
            Self::Numa => {
                let mut entries = fs::read_dir(home).ok()?.flatten();
                let node = entries.find(|e| e.file_name().to_string_lossy().starts_with("node"))?;
                node.path().join("cpulist")
            }
        };
        parse_list(&fs::read_to_string(list).ok()?)
    }

    /// The one instance of this resource that holds all of `cpus`, named by its lowest CPU.
    pub fn instance_holding(self, cpus: &[usize]) -> Option<usize> {
        let sharers = self.sharers(*cpus.first()?)?;
        cpus.iter().all(|cpu| sharers.binary_search(cpu).is_ok()).then(|| sharers[0])
    }
}

/// Linux lists a CPU's caches from the nearest out, with data before instructions.
fn cache(cpu_home: &Path, level: u8) -> Option<PathBuf> {
    let caches = (level.checked_sub(1)?..).map(|i| cpu_home.join(format!("cache/index{i}")));
    let mut levels = caches.map_while(|c| Some((fs::read_to_string(c.join("level")).ok()?, c)));
    levels.find(|(text, _)| text.trim().parse() == Ok(level)).map(|(_, cache)| cache)
}

/// Reads a list such as `0-3,8`.
fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_with(files: &[(&str, &str)], memberships: &str) -> Option<f64> {
        let mounts = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let file = mounts.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        quota_under(mounts.path(), memberships)
    }

    #[test]
    fn the_tightest_enclosing_quota_counts() {
        let files = [
            ("a/cpu.max", "150000 100000\n"),
            ("a/b/cpu.max", "400000 100000\n"),
            ("c/cpu.max", "max 100000\n"),
        ];
        assert_eq!(quota_with(&files, "0::/a/b\n"), Some(1.5));
        assert_eq!(quota_with(&files, "0::/c\n"), None);
    }

    #[test]
    fn a_version_1_container_finds_its_quota_at_the_root() {
        let groups = "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n";
        let files = |quota| [("cpu/cpu.cfs_quota_us", quota), ("cpu/cpu.cfs_period_us", "1000\n")];
        assert_eq!(quota_with(&files("500\n"), groups), Some(0.5));
        assert_eq!(quota_with(&files("-1\n"), groups), None);
    }

    #[test]
    fn lists_hold_ranges_and_single_cpus() {
        assert_eq!(parse_list("0-2,8,10-11\n"), Some(vec![0, 1, 2, 8, 10, 11]));
        assert_eq!(parse_list("\n"), None);
    }

    #[test]
    fn an_instance_holds_its_sharers_and_no_more() {
        let cpu = allowed()[0];
        assert_eq!(Resource::Thread.instance_holding(&[cpu]), Some(cpu));
        assert_eq!(Resource::Thread.instance_holding(&[cpu, cpu + 1]), None);
        let package = Resource::Package.sharers(cpu).unwrap();
        assert_eq!(Resource::Package.instance_holding(&package), Some(package[0]));
    }
}
