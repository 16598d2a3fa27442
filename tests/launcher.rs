//! `mpiexec`'s command line, and what ranks start with.

mod common;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use cohort::os::cpus;
use common::{Run, after, command, job, mpiexec, places, prefix, program, root, script, tool};

#[test]
fn jobs_of_any_size_run_quietly() {
    for size in [1, 2, 5, 256] {
        job("place", size).run().succeeds().prints_lines(&places(size)).does_not_complain();
    }
}

#[test]
fn a_program_on_its_own_is_a_job_of_one() {
    command(program("place")).run().succeeds().prints_lines(&places(1));
}

#[test]
fn every_way_to_ask_for_ranks_works() {
    let host = rustix::system::uname().nodename().to_str().unwrap().to_owned();
    for (flags, ranks) in [
        ("", 1),
        ("-np 3", 3),
        ("--np=3 --", 3),
        ("--oversubscribe --allow-run-as-root --n 3", 3),
        ("-ppn 3", 3),
        ("-ppn 3 -n 2", 2),
        ("-hosts localhost:2,127.0.0.1", 3),
        ("-host ::1,localhost -ppn 2", 4),
        (&format!("-host {host} -n 2"), 2),
    ] {
        script(flags, "echo hello").run().succeeds().prints_lines(&vec!["hello"; ranks]);
    }
    tool("mpirun").args(["-n", "2", "echo", "-n"]).run().succeeds().prints_lines(&[""; 0]);
}

#[test]
fn colons_join_programs_in_one_world() {
    let mut job = job("place", 2);
    job.args(["left", ":"]).arg(program("place")).arg("right").run().succeeds().prints_lines(&[
        "rank 0 of 3, program 0, left",
        "rank 1 of 3, program 0, left",
        "rank 2 of 3, program 1, right",
    ]);
}

#[test]
fn arguments_and_values_arrive_untouched() {
    let odd = OsStr::from_bytes(b"$(exit 1) 'a  b' \xff=*");
    let mut job = mpiexec();
    job.args(["-env", "A"]).arg(odd).args(["sh", "-c", r#"printf '%s|' "$A" "$@""#, "sh", ""]);
    let output = job.arg(odd).output().unwrap();
    assert_eq!(output.stdout, [odd.as_bytes(), b"||", odd.as_bytes(), b"|"].concat());
}

#[test]
fn flags_choose_the_environment() {
    for (flags, expected) in [
        ("", "a b -"),
        ("-genv C c -env A=1", "1 b c"),
        ("-env A 1 -genv A 2", "1 b -"),
        ("-genvnone -x B -x C=x=y -x UNSET", "- b x=y"),
        ("-envnone", "- - -"),
        ("-genvlist A,UNSET", "a - -"),
        ("-genvlist A -envlist B", "- b -"),
        ("-envall -genvnone", "a b -"),
        ("-genvnone -genvall", "a b -"),
    ] {
        let mut job = script(flags, "echo ${A:--} ${B:--} ${C:--}");
        job.envs([("A", "a"), ("B", "b")]).env_remove("C").run().prints_lines(&[expected]);
    }
    let mut job = script("-env A 1", "echo $A$B");
    job.args([":", "-genv", "B", "2", "sh", "-c", "echo $A$B"]).env_remove("A");
    job.run().succeeds().prints_lines(&["12", "2"]);
}

#[test]
fn ranks_know_their_local_rank_before_mpi_init() {
    let echo = "echo $MPI_LOCALRANKID$OMPI_COMM_WORLD_LOCAL_RANK$MV2_COMM_WORLD_LOCAL_RANK \
                $MPI_LOCALNRANKS";
    script("-n 2 -genvnone", echo).run().succeeds().prints_lines(&["000 2", "111 2"]);
}

#[test]
fn programs_are_found_and_run_in_the_working_directory() {
    let home = tempfile::tempdir().unwrap();
    let directory = home.path().canonicalize().unwrap().join("a b");
    fs::create_dir(&directory).unwrap();
    std::os::unix::fs::symlink("/bin/pwd", directory.join("where")).unwrap();
    let lines = [directory.to_str().unwrap()];
    for name in ["where", "./where", "pwd"] {
        mpiexec().current_dir(&home).args(["-wdir", "a b", name]).run().prints_lines(&lines);
        mpiexec().current_dir(&directory).arg(name).run().prints_lines(&lines);
    }
}

fn cpu_sets(flags: &str) -> Vec<Vec<usize>> {
    let list = script(flags, "grep Cpus_allowed_list /proc/self/status").run().succeeds().stdout;
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse::<usize>().unwrap()..=last.parse().unwrap()
    };
    let set = |line: &str| line.split_once('\t').unwrap().1.split(',').flat_map(range).collect();
    list.lines().map(set).collect()
}

#[test]
fn ranks_get_disjoint_shares_of_the_cpus_or_all_of_them() {
    let allowed = cpus::allowed();
    for ranks in [1, allowed.len().min(2), allowed.len()] {
        let mut covered = cpu_sets(&format!("-n {ranks}")).concat();
        covered.sort();
        assert_eq!(covered, allowed);
    }
    let crowd = allowed.len() + 1;
    assert_eq!(cpu_sets(&format!("-n {crowd}")), vec![allowed.clone(); crowd]);
    assert_eq!(cpu_sets("-n 2 -bind-to none"), vec![allowed.clone(); 2]);
    assert_eq!(cpu_sets("--bind-to hwthread"), [[allowed[0]]]);
    let last = allowed[allowed.len() - 1];
    assert_eq!(cpu_sets(&format!("-n 2 -bind-to user:{last}")), [[last], [last]]);
}

#[test]
fn a_bad_command_line_starts_nothing_and_says_why() {
    for (line, status, message) in [
        ("", 2, "no program to run"),
        ("echo a :", 2, "no program to run"),
        ("-n", 2, "-n needs a value"),
        ("-n 0 echo", 2, "-n needs a count from 1 to 1048576, not '0'"),
        ("-np echo", 2, "not 'echo'"),
        ("-n 99999999999999999999 echo", 2, "from 1 to 1048576"),
        ("-n 4000 echo : -n 4000 echo", 2, "8000 ranks are more than the limit"),
        ("--frobnicate echo", 2, "no flag --frobnicate"),
        ("-l=1 echo", 2, "-l takes no value"),
        ("-x =1 echo", 2, "-x needs a variable's name"),
        ("-bind-to chair echo", 2, "cannot bind to 'chair'"),
        ("-bind-to user:99999 echo", 1, "CPU 99999"),
        ("-hosts localhost,-oOption echo", 2, "\"-oOption\" is not a host's name"),
        ("-hosts localhost:0 echo", 2, "no host has any slots"),
        ("-f /no/such/file echo", 2, "could not read the hostfile '/no/such/file'"),
        ("-launcher pigeon echo", 2, "not 'pigeon'"),
        ("-wdir /no/such/place echo", 1, "directory '/no/such/place'"),
        ("-wdir /dev/null echo", 1, "Not a directory"),
        ("echo a : no-such-program", 127, "cannot find the program 'no-such-program'"),
        ("./Cargo.toml", 126, "not an executable file"),
    ] {
        let outcome = mpiexec().args(line.split_whitespace()).run();
        outcome.exits_with(status).complains(message).prints_lines(&[""; 0]);
    }
    script("", "echo").env("MPIEXEC_TIMEOUT", "soon").run().exits_with(2).complains("'soon'");
}

#[test]
fn help_and_version_are_printed() {
    mpiexec().arg("-h").run().succeeds().prints("Usage: mpiexec");
    mpiexec().arg("--version").run().succeeds().prints(cohort::VERSION);
}

#[test]
fn the_launcher_raises_its_descriptor_limit_but_not_the_ranks() {
    after("ulimit -Sn 64", &job("place", 32)).run().succeeds().prints_lines(&places(32));
    after("ulimit -Sn 64", &script("", "ulimit -Sn")).run().succeeds().prints_lines(&["64"]);
    let outcome = after("ulimit -n 64", &job("place", 32)).run();
    outcome.succeeds().prints_lines(&places(32)).does_not_complain();
}

#[test]
fn ranks_start_with_the_caller_s_signals_and_descriptors() {
    let masks = ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"];
    let direct = after("true", command(masks[0]).args(&masks[1..])).run().succeeds().stdout;
    after("true", mpiexec().args(masks)).run().succeeds().prints(&direct);
    after("exec 3<Cargo.toml", &script("", "cat <&3")).run().succeeds().prints("[package]");
}

#[test]
fn a_wrapper_may_run_programs_in_turn() {
    let mut job = script("-n 3", r#"exec 3>&1 4>&1 5>&1 6>&1 7>&1 8>&1 9>&1; "$0" && "$0""#);
    job.arg(program("place")).run().succeeds().prints_lines(&[places(3), places(3)].concat());
}

#[test]
fn a_rank_s_children_never_take_its_rank() {
    let alone = ["rank 0 of 1"; 4];
    let mut parents = job("children", 2);
    parents.arg(r#""$PLACE""#).env("PLACE", program("place")).run().succeeds().prints_lines(&alone);

    let mut parents = job("children", 2);
    parents.arg(r#""$PREFIX/bin/mpiexec" -n 3 "$PLACE""#);
    parents.env("PREFIX", prefix()).env("PLACE", program("place"));
    parents.run().succeeds().prints_lines(&vec![places(3); 4].concat());
}

#[test]
fn python_s_subprocess_leaves_the_job_intact() {
    let parent = "import ctypes, subprocess, sys
mpi = ctypes.CDLL(sys.argv[1])
mpi.MPI_Init(None, None)
subprocess.run(sys.argv[2], check=True)
sys.exit(mpi.MPI_Finalize())";
    let mut job = mpiexec();
    job.args(["-n", "2", "python3", "-c", parent]).arg(prefix().join("lib/libmpi.so.12"));
    job.arg(program("place")).run().succeeds().prints_lines(&["rank 0 of 1"; 2]);
}

#[test]
fn a_job_that_cannot_be_joined_never_runs_as_copies_of_rank_0() {
    for (variable, value, message) in [
        ("SLURM_STEP_NUM_TASKS", "4", "offers neither PMI_FD nor PMIx"),
        ("PMI_FD", "seven", "PMI_FD is 'seven'"),
    ] {
        command(program("place")).env(variable, value).run().fails().complains(message);
    }
    command(program("place")).env("SLURM_STEP_NUM_TASKS", "1").run().succeeds();
    let mut closing = mpiexec();
    closing.args(["-n", "2", "bash", "-c", r#"exec {PMI_FD}>&-; "$0""#]).arg(program("place"));
    closing.run().fails().complains("a wrapper must pass it on").prints_lines(&[""; 0]);
}

#[test]
fn mpich_s_own_library_is_served() {
    let mpich = command(root().join("compat-tests/mpi-prefix")).run().succeeds().stdout;
    let scratch = tempfile::tempdir().unwrap();
    let run = |name: &str, argument: &str| {
        let built = scratch.path().join(name);
        let mut mpicc = command(format!("{}/bin/mpicc", mpich.trim()));
        mpicc.arg(root().join(format!("tests/programs/{name}.c"))).arg("-o").arg(&built);
        mpicc.run().succeeds();
        // These keep MPICH off the network.
        let mut job = mpiexec();
        job.envs([
            ("MPIR_CVAR_CH4_NETMOD", "ucx"),
            ("UCX_TLS", "self,sm"),
            ("COHORT_VERBOSE", "1"),
        ]);
        job.args(["-no-substitute", "-n", "2"]).arg(built).args(argument.split(' ')).run()
    };
    let lines = ["rank 0 of 2, program 0, hi", "rank 1 of 2, program 0, hi"];
    run("place", "hi").succeeds().prints_lines(&lines).does_not_complain();
    run("ending", "abort 9").exits_with(9).complains("rank 1 aborted the job with code 9");
}

#[test]
fn a_rank_that_garbles_pmi_ends_the_job() {
    for (speech, message) in [
        ("echo cmd=dance", "'cmd=dance' is not a request"),
        ("echo cmd=put key=a", "has no valid 'value'"),
        ("head -c 100000 /dev/zero", "longer than"),
        ("yes cmd=get_maxes", "replies are left unread"),
    ] {
        let mut job = mpiexec();
        job.args(["bash", "-c", &format!("{speech} >&$PMI_FD; sleep 1000")]);
        job.run().exits_with(1).complains("rank 0 broke the PMI protocol").complains(message);
    }
}
