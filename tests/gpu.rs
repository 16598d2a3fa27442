//! Device memory, on a stand-in for the driver. `make test-gpu` runs the same programs on a GPU.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::{Outcome, Run, command, job, root};

const IMPORTED: &str = "stand-in: imported memory";
const REDUCED: &str = "stand-in: ran a reduction kernel";

/// `options` are listed in stand_in.c.
fn on_stand_in(program: &str, ranks: usize, options: &str) -> Command {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in");
        std::fs::create_dir_all(&directory).unwrap();
        let mut cc = command("cc");
        cc.args(["-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread", "-o"]);
        cc.arg(directory.join("libcuda.so.1")).arg(root().join("tests/programs/gpu/stand_in.c"));
        cc.run().succeeds();
        directory
    });
    let mut job = job(&format!("gpu/{program}"), ranks);
    job.env("LD_LIBRARY_PATH", &*DIRECTORY).env("STAND_IN", options);
    job
}

fn calls(ranks: usize, options: &str, settings: &[(&str, &str)]) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let mut job = on_stand_in("calls", ranks, options);
    job.arg("few").arg(directory.path().join("file")).envs(settings.iter().copied());
    job.run().succeeds()
}

fn scenario(name: &str, ranks: usize, options: &str) -> Outcome {
    let mut job = on_stand_in("scenarios", ranks, options);
    job.arg(name).env("COHORT_CUDA_IPC_LIMIT", (64 << 20).to_string()).run().succeeds()
}

fn is_staged(outcome: &Outcome) -> bool {
    !outcome.stdout.contains(IMPORTED)
}

#[test]
fn every_call_works_on_a_shared_gpu() {
    calls(2, "", &[]).prints(IMPORTED).prints(REDUCED).prints("stand-in: ran the copy kernel");
}

#[test]
fn every_call_works_with_a_gpu_each() {
    calls(3, "gpu-each", &[]).prints(IMPORTED).prints(REDUCED);
}

#[test]
fn staging_takes_over_where_ipc_is_refused() {
    calls(2, "no-ipc", &[]).check(is_staged, "no import");
}

#[test]
fn staging_serves_other_nodes() {
    calls(2, "", &[("COHORT_NODES", "2")]).check(is_staged, "no import");
}

#[test]
fn ipc_can_be_turned_off() {
    let mut job = on_stand_in("scenarios", 2, "");
    job.arg("reallocation").env("COHORT_CUDA_IPC_LIMIT", "0");
    job.run().succeeds().check(is_staged, "no import");
}

#[test]
fn mappings_are_never_stale_and_are_bounded() {
    scenario("reallocation", 2, "").prints(IMPORTED);
}

#[test]
fn a_context_may_be_reset() {
    scenario("reset", 2, "");
}

#[test]
fn many_transfers_share_the_staging_slots() {
    scenario("crowd", 4, "");
}

#[test]
fn collectives_go_straight_once_every_rank_uses_its_gpu() {
    scenario("latecomers", 4, "").prints(IMPORTED);
}

#[test]
fn scans_run_as_kernels() {
    scenario("scans", 3, "").prints(REDUCED);
    scenario("scans", 3, "gpu-each").prints(REDUCED);
}

#[test]
fn accumulates_run_as_kernels() {
    scenario("accumulates", 3, "").prints(REDUCED);
}

#[test]
fn a_datatype_may_span_host_and_device_memory() {
    scenario("scattered", 2, "");
}

#[test]
fn a_datatype_may_span_allocations() {
    scenario("adjoining", 2, "");
}

#[test]
fn threads_share_a_gpu() {
    scenario("threads", 2, "");
}

#[test]
fn errors_of_the_driver_are_named() {
    scenario("overrun", 1, "");
    scenario("out_of_memory", 1, "no-pinned");
}

#[test]
fn enqueued_calls_keep_the_order_of_their_stream() {
    scenario("streams", 3, "");
    scenario("streams", 2, "no-memory-operations");
}

#[test]
fn queries_tell_whether_there_is_a_driver() {
    scenario("queries", 1, "").prints("support: 1");
    job("gpu/scenarios", 1).arg("queries").run().succeeds();
}
