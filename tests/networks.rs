//! Nodes, and TCP between them. Hosts are network namespaces, which reach nothing but each other.

mod common;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use common::running::Running;
use common::{Run, command, job, prefix, program, root};

fn on_nodes(nodes: usize, program: &str, ranks: usize) -> Command {
    let mut job = job(program, ranks);
    job.env("COHORT_NODES", nodes.to_string());
    job
}

/// Runs `script` on one of two hosts, whose devices `a` and `b` are joined by a cable. `there` runs
/// a command on the other host.
fn on_two_hosts(script: &str) -> Command {
    const CABLING: &str = r#"
        mount -t tmpfs tmpfs /run
        ip netns add there
        there='ip netns exec there'
        ip link add name a type veth peer name b netns there
        for end in 'ip link set dev a' "$there ip link set dev b"; do $end up; done
        for host in '' "$there"; do
            $host ip link set lo up
            until $host ip link show | grep -q 'state UP'; do sleep 0.1; done
        done
    "#;
    let mut shell = command(root().join("tests/with-tools"));
    shell.args(["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec"]);
    shell.arg([CABLING, script].concat()).env("MPIEXEC_TIMEOUT", "120");
    shell.env("mpiexec", prefix().join("bin/mpiexec")).env("nodes", program("nodes"));
    shell
}

const IPV4: &str = "ip address add 10.0.0.1/24 dev a; $there ip address add 10.0.0.2/24 dev b\n";
const INTERLEAVED: &str = r#"
    "$mpiexec" "$nodes" neighbours : $there "$nodes" neighbours : "$nodes" neighbours"#;
const INTERLEAVED_NODES: [&str; 3] =
    ["0 with 0, listening", "1 with 1, listening", "2 with 0, listening"];

#[test]
fn one_node_opens_no_ip_socket() {
    job("nodes", 2).arg("neighbours").run().succeeds().prints_lines(&["0 with 0", "1 with 0"]);
}

#[test]
fn an_unknown_network_is_refused() {
    let outcome = job("nodes", 2).arg("neighbours").env("COHORT_NETWORK", "smoke").run();
    outcome.fails().complains("none of auto, tcp, verbs");
}

#[test]
fn a_host_is_cut_into_blocks() {
    let lines = [(0, 0), (1, 0), (2, 2), (3, 2), (4, 4)];
    let lines = lines.map(|(rank, first)| format!("{rank} with {first}, listening"));
    on_nodes(3, "nodes", 5).arg("neighbours").run().succeeds().prints_lines(&lines);
}

#[test]
fn random_traffic_crosses_nodes() {
    for (nodes, ranks) in [(2, 2), (2, 4), (3, 5)] {
        on_nodes(nodes, "random_messages", ranks).args([&ranks.to_string(), "40"]).run().succeeds();
    }
    for (name, value) in [("COHORT_EAGER_LIMIT", "0"), ("COHORT_UNEXPECTED_LIMIT", "2000")] {
        on_nodes(3, "random_messages", 3).args(["7", "40"]).env(name, value).run().succeeds();
    }
}

#[test]
fn threads_floods_sleep_and_truncation_work_across_nodes() {
    on_nodes(2, "threads", 3).arg("traffic").run().succeeds();
    on_nodes(2, "pressure", 2)
        .arg("flood")
        .env("COHORT_UNEXPECTED_LIMIT", "4000000")
        .run()
        .succeeds();
    on_nodes(3, "pressure", 3).arg("sleeping").run().succeeds();
    on_nodes(2, "bad_transfers", 2).arg("truncation").run().succeeds();
    on_nodes(2, "nodes", 2).arg("remapped").run().succeeds();
}

#[test]
fn strangers_are_dropped_and_the_job_goes_on() {
    let mut job = on_nodes(2, "nodes", 2);
    let mut job = Running::start(job.arg("strangers"));
    let address = (Ipv4Addr::LOCALHOST, job.first_line().trim().parse().unwrap());
    for byte in [0, 0xff] {
        let mut stranger = TcpStream::connect(address).unwrap();
        stranger.read_exact(&mut [0; 24]).unwrap();
        stranger.write_all(&[byte; 80]).unwrap();
        assert_eq!(stranger.read(&mut [0]).unwrap(), 0, "a stranger has been answered");
    }
    let _silent: Vec<_> = (0..200).map(|_| TcpStream::connect(address).unwrap()).collect();
    job.send(b"\n");
    job.finish().succeeds().does_not_complain();
}

#[test]
fn a_peer_that_hangs_up_is_named() {
    on_nodes(2, "nodes", 2)
        .arg("hang_up")
        .run()
        .fails()
        .complains("cannot reach rank 1: it has ended");
}

#[test]
fn a_garbled_frame_ends_the_job_with_an_error() {
    for flaw in ["bad_length", "bad_kind"] {
        let outcome = on_nodes(2, "nodes", 2).arg(flaw).run();
        outcome.fails().complains("cannot reach rank 1: it has sent a garbled frame");
    }
}

#[test]
fn a_peer_that_computes_is_not_taken_for_dead() {
    let mut job = on_nodes(2, "nodes", 2);
    job.arg("long_computation").env("COHORT_NETWORK_TIMEOUT", "3").run().succeeds();
}

#[test]
fn an_address_is_found_among_useless_ones() {
    // Both hosts have one bridge address, a device that is down, and one that swallows packets.
    // Only IPv6 works, which is tried last.
    let useless = r#"
        number=1
        for host in '' "$there"; do
            $host ip link add name shared type veth peer name bridged
            $host ip link add name off type veth peer name downed
            $host ip link add name vpn type veth peer name hole
            $host ip address add 172.17.0.1/16 dev shared
            $host ip address add 10.1.0.$number/24 dev off
            $host ip address add 10.2.0.$number/24 dev vpn
            for device in shared bridged vpn hole; do $host ip link set dev $device up; done
            number=2
        done
        ip address add fd00::1/64 dev a nodad; $there ip address add fd00::2/64 dev b nodad
    "#;
    on_two_hosts(&[useless, INTERLEAVED].concat())
        .run()
        .succeeds()
        .prints_lines(&INTERLEAVED_NODES);
}

#[test]
fn giving_up_names_the_peer_and_its_addresses() {
    let apart = r#"
        ip address add 10.0.0.1/24 dev a; $there ip address add 10.9.0.2/24 dev b
        "$mpiexec" "$nodes" neighbours : $there "$nodes" neighbours"#;
    let names_both = |it: &common::Outcome| {
        ["rank 1: no address works (10.9.0.2:", "rank 0: no address works (10.0.0.1:"]
            .iter()
            .any(|text| it.stderr.contains(text))
    };
    on_two_hosts(apart).run().fails().check(names_both, "a peer and its address");
}

#[test]
fn jobs_on_different_hosts_connect() {
    let jobs = r#"
        "$mpiexec" -n 2 "$dynamic" server | $there "$mpiexec" -n 3 "$dynamic" client"#;
    on_two_hosts(&[IPV4, jobs].concat()).env("dynamic", program("dynamic")).run().succeeds();
}
