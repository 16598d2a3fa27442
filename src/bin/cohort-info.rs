//! Prints the build, what this machine offers, and the settings.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use cohort::os::cpus::{self, Resource};
use cohort::settings;

fn main() -> ExitCode {
    if env::args_os().len() > 1 {
        eprint!(include_str!("cohort-info.txt"));
        return ExitCode::from(2);
    }
    let mut text = String::new();
    for (title, rows) in [("Build", build()), ("Machine", machine()), ("Settings", settings())] {
        text += &format!("{title}\n");
        text.extend(rows.iter().map(|(name, value)| format!("  {name:28}{value}\n")));
    }
    let written = io::stdout().write_all(text.as_bytes()).is_ok();
    let valid = settings::ALL.iter().all(|setting| setting.value().is_ok());
    if written && valid { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

type Rows = Vec<(&'static str, String)>;

fn build() -> Rows {
    let prefix = cohort::launch::prefix().unwrap_or_default();
    let libraries = prefix.join("lib").read_dir().into_iter().flatten().flatten();
    let libraries = libraries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let libraries = libraries.filter(|name| name.starts_with("libmpi") && name.contains(".so."));
    vec![
        ("Version", format!("Cohort {}", cohort::VERSION)),
        ("Target", format!("{}-{}", env::consts::ARCH, env::consts::OS)),
        ("Prefix", prefix.display().to_string()),
        ("Libraries", Vec::from_iter(libraries.collect::<BTreeSet<_>>()).join(" ")),
    ]
}

fn machine() -> Rows {
    let system = rustix::system::uname();
    let allowed = cpus::allowed();
    let count = |resource: Resource| {
        let instances = allowed.iter().map(|&cpu| resource.instance_holding(&[cpu]));
        let instances = instances.collect::<Option<BTreeSet<_>>>();
        instances.map_or("not reported".into(), |instances| instances.len().to_string())
    };
    vec![
        ("Host", system.nodename().to_string_lossy().into()),
        ("Kernel", system.release().to_string_lossy().into()),
        ("Allowed CPUs", count(Resource::Thread)),
        ("Cores", count(Resource::Core)),
        ("L3 caches", count(Resource::Cache(3))),
        ("NUMA nodes", count(Resource::Numa)),
        ("Packages", count(Resource::Package)),
        ("CPU quota", cpus::quota().map_or("none".into(), |quota| format!("{quota:.2} CPUs"))),
        ("Vector instructions", vector_instructions().into()),
    ]
}

fn vector_instructions() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw") {
        return "AVX-512";
    } else if is_x86_feature_detected!("avx2") {
        return "AVX2";
    }
    "the target's baseline"
}

fn settings() -> Rows {
    let rows = settings::ALL.iter().flat_map(|setting| {
        let spelling = |value| setting.spelling(value).unwrap_or_default();
        let value = match setting.value() {
            Ok(value) if value == setting.default => spelling(value),
            Ok(value) => format!("{} (default {})", spelling(value), spelling(setting.default)),
            Err(error) => error.to_string(),
        };
        [(setting.name, value), ("", setting.description.into())]
    });
    rows.collect()
}
