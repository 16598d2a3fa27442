#!/usr/bin/env python3
"""Runs MPICH's test suite on Cohort, built against it or against another MPI."""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import jobs
import machines
from machines import Machine
from mpich_suite import build, entries, verdict
from mpich_suite.entries import Entry
from mpich_suite.toolchains import TOOLCHAINS, Toolchain, emulated

DEFAULT_DIRECTORIES = "attr coll comm datatype errhan group info init pt2pt topo"
LINES_SHOWN = 8


@dataclass(frozen=True)
class Result:
    entry: Entry
    state: Literal["passed", "failed", "skipped"]
    reason: str = ""
    output: str = ""
    seconds: float = 0


def free_gigabytes() -> float:
    fields = Path("/proc/meminfo").read_text().split()
    free = int(fields[fields.index("MemAvailable:") + 1]) * 1024
    # A container may allow less than the machine has.
    cgroup = Path("/sys/fs/cgroup/memory.max")
    limit = cgroup.read_text().strip() if cgroup.exists() else "max"
    return (min(free, int(limit)) if limit.isdigit() else free) / 1e9


@dataclass(frozen=True)
class Runner:
    tree: Path
    prefix: Path
    longest_seconds: int | None
    failures: Path
    toolchain: Toolchain
    # Where another MPI's Fortran and C++ libraries are, if they are to run on top of Cohort's.
    languages: Path | None
    # The machines that ranks take in turn, each with its build of the suite. Empty for this one.
    mixed: dict[Machine, Path]

    def loader_settings(self) -> dict[str, str]:
        lib = self.prefix / "lib"
        if self.languages:
            path = build.library_path([self.languages, *self.toolchain.library_path])
            return {**path, "LD_PRELOAD": f"{lib}/libmpi.so.12"}
        return build.library_path([lib, *self.toolchain.library_path])

    def check_library(self, entry: Entry) -> None:
        """Asks the loader which MPI it gives a test program."""
        env = {**self.loader_settings(), "LD_TRACE_LOADED_OBJECTS": "1"}
        libraries = jobs.prepare([self.tree / entry.path], env)
        first = re.search(r"/\S*/libmpi(ch|_abi)?\.so\S*", libraries)
        if not first or not Path(first[0]).is_relative_to(self.prefix):
            sys.exit(f"{libraries}{entry.path} would not run on {self.prefix}/lib")
        if self.languages and re.search(
            f"{re.escape(str(self.prefix))}/lib/libmpi(ch)?fort", libraries
        ):
            sys.exit(f"{libraries}{entry.path} would not use the library in {self.languages}")

    def ranks(self, entry: Entry) -> jobs.Command:
        if not self.mixed:
            return ["-n", str(entry.ranks), f"./{entry.program}", *entry.arguments]
        builds = self.mixed.items()
        commands = [it.command(tree / entry.path, *entry.arguments) for it, tree in builds]
        return machines.in_turn(commands, entry.ranks)

    def launch(self, entry: Entry) -> jobs.Job:
        seconds = min(entry.seconds, self.longest_seconds or entry.seconds)
        env = {
            **self.loader_settings(),
            "MPIEXEC_TIMEOUT": str(seconds),
            **dict(pair.split("=", 1) for pair in entry.environment),
        }
        launcher = [f"{self.prefix}/bin/mpiexec", *entry.launcher_arguments]
        launcher += ["-no-substitute"] if self.languages else []
        command = [*launcher, *self.ranks(entry)]
        # Tests write files of fixed names, and spawn their neighbours by relative path.
        with tempfile.TemporaryDirectory(prefix="conformance-") as scratch:
            for file in (self.tree / entry.directory).iterdir():
                if os.access(file, os.X_OK):
                    Path(scratch, file.name).symlink_to(file)
            return jobs.run(command, seconds + jobs.GRACE_SECONDS, env, Path(scratch))

    def is_built(self, entry: Entry) -> bool:
        return (self.tree / entry.path).exists()

    def test(self, entry: Entry) -> Result:
        if not self.is_built(entry):
            if self.toolchain.partial:
                return Result(entry, "skipped", "does not compile against this MPI")
            log = (self.tree / entry.directory / "build.log").read_text()
            return Result(entry, "failed", "does not compile", log)
        with jobs.locked(build.CACHE / "heavy.lock") if entry.heavy else nullcontext():
            if entry.gigabytes > free_gigabytes():
                return Result(entry, "skipped", f"needs {entry.gigabytes} GB of free memory")
            job = self.launch(entry)
        if reason := verdict.failure(entry.result_test, job):
            return Result(entry, "failed", reason, job.output, job.seconds)
        if "Test Skipped" in job.output:
            return Result(entry, "skipped", "the program skipped itself", job.output, job.seconds)
        return Result(entry, "passed", seconds=job.seconds)

    def report(self, result: Result) -> Result:
        """Prints any result but a pass, and keeps the output of an entry's latest failure."""
        log = self.failures / (re.sub(r"[^\w=+.-]+", "_", str(result.entry))[:200] + ".log")
        log.unlink(missing_ok=True)
        if result.state != "passed":
            print(f"{result.state.upper()} {result.entry}: {result.reason}", flush=True)
        if result.state == "failed":
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(f"{result.entry}: {result.reason}\n{result.output}")
            for line in result.output.splitlines()[:LINES_SHOWN]:
                print(f"    {line[:300]}", flush=True)
        return result

    def test_all(self, selected: list[Entry], parallel: int) -> list[Result]:
        pool = ThreadPoolExecutor(parallel)
        try:
            futures = [pool.submit(self.test, entry) for entry in selected]
            return [self.report(future.result()) for future in as_completed(futures)]
        finally:
            # An interrupt should not wait for the rest of the suite.
            pool.shutdown(cancel_futures=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "directories",
        nargs="*",
        default=DEFAULT_DIRECTORIES.split(),
        help=f"such as coll or errors/comm; '.' is the whole suite (default {DEFAULT_DIRECTORIES})",
    )
    add("-k", "--filter", default="", type=re.compile, help="run only entries that match a regex")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="entries at a time")
    add("--timeout", type=int, metavar="SECONDS", help="lower every entry's time limit to this")
    add("--slowest", type=int, default=5, metavar="N", help="list the N slowest entries")
    add("--excluded", action="store_true", help="run the excluded entries too")
    add("--against", choices=TOOLCHAINS, default="mpich-wheel", help="what to build the suite with")
    add(
        "--languages", type=Path, metavar="LIB", help="use MPICH's Fortran and C++ libraries in LIB"
    )
    add("--machines", nargs="+", type=Machine, default=[], help="ranks take these in turn")
    add("--list", action="store_true", help="print the entries and run nothing")
    add("--build-only", action="store_true", help="build the entries and run nothing")
    add("--prefix", default=jobs.COHORT, help="the MPI to test (default target/prefix)")
    add("--failures", type=Path, default=jobs.ROOT / "target/conformance", help="where logs go")
    return parser.parse_args()


def select(listed: list[Entry], directories: list[str], pattern: re.Pattern[str]) -> list[Entry]:
    selected = []
    for directory in directories:
        if not (inside := [e for e in listed if e.directory.is_relative_to(directory)]):
            sys.exit(f"the suite lists nothing in '{directory}'")
        selected += [entry for entry in inside if pattern.search(str(entry))]
    return list(dict.fromkeys(selected)) or sys.exit(f"no entry matches '{pattern.pattern}'")


def main() -> int:
    options = parse_options()
    prefix = jobs.installed(options.prefix)
    toolchain = TOOLCHAINS[options.against](prefix)
    tree = build.configure(toolchain)
    listed = entries.load(tree, toolchain.counts, toolchain.lists)
    excluded = {} if options.excluded else entries.exclusions(listed, partly=toolchain.partial)
    further = [*toolchain.exclusions, *(["uniform_only.txt"] if options.machines else [])]
    for name in [] if options.excluded else further:
        excluded |= entries.exclusions(listed, entries.EXCLUSIONS.with_name(name))
    selected = select(listed, options.directories, options.filter)
    if options.list:
        print(*selected, sep="\n")
        return 0

    mixed = {it: tree if it.is_native else build.configure(emulated(it)) for it in options.machines}
    runner = Runner(
        tree, prefix, options.timeout, options.failures, toolchain, options.languages, mixed
    )
    programs = defaultdict(set)
    for entry in listed:
        programs[entry.directory].add(entry.program)
    for directory in dict.fromkeys(entry.directory for entry in selected):
        for built in {tree, *mixed.values()}:
            build.build(built / directory, programs[directory], toolchain.partial)
    if options.build_only:
        return 0
    runner.check_library(next(filter(runner.is_built, selected), selected[0]))

    results = [runner.report(Result(e, "skipped", excluded[e])) for e in selected if e in excluded]
    results += runner.test_all([e for e in selected if e not in excluded], options.jobs)
    for result in sorted(results, key=lambda result: -result.seconds)[: options.slowest]:
        print(f"{result.seconds:7.1f} s  {result.entry}")
    states = Counter(result.state for result in results)
    if states["failed"]:
        print(f"The output of each failure is in {options.failures}")
    return jobs.conclude(states["passed"], states["failed"], states["skipped"])


if __name__ == "__main__":
    sys.exit(main())
