//! Heavy loads and random programs. `make stress` runs the ignored tests, which take them in full.

mod common;

use std::env;
use std::time::{Duration, Instant};

use common::{Run, job};

const LOADS: [(&str, u64); 6] = [
    ("communicators", 1_000_000),
    ("reversed_requests", 1_000_000),
    ("early_sends", 2_000_000),
    ("nested_datatype", 10_000),
    ("huge_transfers", 5 << 30),
    ("many_ranks", 256),
];

/// The largest rank's peak memory, in MB.
fn carry(load: &str, amount: u64) -> f64 {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut job = job("loads", if load == "many_ranks" { amount as usize } else { 2 });
    job.args([load, &amount.to_string()]).current_dir(&directory).env("MPIEXEC_TIMEOUT", "600");
    let start = Instant::now();
    let kibibytes: f64 = job.run().succeeds().stdout.trim().parse().unwrap();
    let megabytes = kibibytes * 1024.0 / 1e6;
    println!("{load:18} {amount:>10} {:7.2} s {megabytes:7.1} MB", start.elapsed().as_secs_f64());
    megabytes
}

#[test]
fn small_loads_are_held() {
    for (load, amount) in LOADS {
        carry(load, amount / if load == "huge_transfers" { 128 } else { 10 });
    }
}

#[test]
#[ignore = "needs 16 GB of memory"]
fn full_loads_are_held_in_linear_memory() {
    for (load, amount) in LOADS {
        let (tenth, full) = (carry(load, amount / 10), carry(load, amount));
        assert!(full < 12.0 * tenth, "{load}: {full} MB, against {tenth} MB for a tenth");
        assert!(load != "early_sends" || full < 200.0, "{load}: {full} MB");
    }
}

#[test]
#[ignore = "takes minutes on a small machine"]
fn hundreds_of_ranks_on_many_nodes_need_few_connections() {
    let mut job = job("many_ranks", 512);
    job.arg("64").env("COHORT_NODES", "16").env("MPIEXEC_TIMEOUT", "900");
    print!("{}", job.run().succeeds().stdout);
}

/// Successive seeds go through every pair of 2 to 6 ranks and 1 to 3 nodes.
fn run_random_program(seed: usize, steps: usize, longest_pause: Duration) {
    let (ranks, nodes) = (2 + seed % 5, 1 + seed % 3);
    let mut job = job("random_program", ranks);
    job.args([seed, steps, longest_pause.as_millis() as usize].map(|number| number.to_string()));
    job.env("COHORT_NODES", nodes.min(ranks).to_string()).env("COHORT_NETWORK", "tcp");
    job.run().succeeds().does_not_complain();
}

#[test]
fn random_programs_give_right_data() {
    (0..8).for_each(|seed| run_random_program(seed, 150, Duration::ZERO));
}

#[test]
#[ignore = "takes STRESS_MINUTES, by default 30"]
fn random_programs_run_long_without_a_false_diagnosis() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (start, minutes) = (Instant::now(), setting("STRESS_MINUTES", 30));
    let seeds = setting("STRESS_SEED", 0)..;
    let in_time = seeds.take_while(|_| start.elapsed().as_secs() < 60 * minutes as u64);
    let count = in_time.map(|seed| run_random_program(seed, 1500, Duration::from_secs(6))).count();
    println!("{count} programs ran");
}
