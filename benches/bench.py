"""Times the same programs on Cohort and on four other MPIs, and prints ratios and the score."""

import argparse
import itertools
import os
import re
import sys

import jobs
import libraries
import score
from cases import CASES, Case, drawn
from libraries import UNSERVED, Library
from samples import Samples

FOOTPRINT = "footprint"


def run_rounds(
    cases: list[Case], live: list[Library], samples: dict[str, Samples], rounds: int, bare: Samples
) -> None:
    """The libraries take turns within each family, so that they meet the same conditions."""
    for family, group in itertools.groupby(cases, lambda case: case.family):
        print(f"Timing {family}", file=sys.stderr)
        members = list(group)
        for _ in range(rounds):
            live[0].measure([case.bare for case in members if case.bare], bare)
            for library in live:
                library.measure(members, samples[library.name])
        # They may have met the cores at different distances.
        for _, library in itertools.product(range(2 * rounds), live):
            own = samples[library.name]
            lagging = [case for case in members if lags(case, own, serving(case, samples))]
            library.measure(lagging, own)


def serving(case: Case, samples: dict[str, Samples]) -> list[Samples]:
    return [found for name, found in samples.items() if (name, case.interface) not in UNSERVED]


def lags(case: Case, own: Samples, samples: list[Samples]) -> bool:
    """Whether more samples from one library could help `case` to a common distance."""
    if score.common_distances(case, samples):
        return False
    met = {distance for other in samples for distance in other.medians(case)}
    return not met or bool(met - own.medians(case).keys())


def footprint(cohort: Library) -> str:
    sizes = {block: cohort.footprint(block) for block in libraries.FOOTPRINT_BLOCKS}
    details = ", ".join(f"{size:.1f} MB with {block} B per pair" for block, size in sizes.items())
    return (
        f"At {libraries.FOOTPRINT_RANKS} ranks, a rank's proportional set size after an all-to-all"
        f" is at most {max(sizes.values()):.1f} MB ({details})."
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", type=re.compile, help="a regex on the cases' names")
    add("--peers", nargs="+", choices=libraries.PEERS, default=list(libraries.PEERS))
    add("--rounds", type=int, help="jobs per library and family (default 5; 1 with --quick)")
    add("--seed", type=int, help="time the wider set of cases, at sizes drawn from this seed")
    add("--prefix", default=jobs.COHORT, help="an installed Cohort")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--quick", action="store_true", help="time only Cohort, against the saved samples")
    mode("--peers-only", action="store_true", help="time only the peers, to save their samples")
    mode("--list", action="store_true", help="print the cases and run nothing")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    every_case = CASES if options.seed is None else drawn(options.seed)
    cases = [case for case in every_case if options.filter.search(str(case))]
    names = [*map(str, cases), *filter(options.filter.search, [FOOTPRINT])]
    if not names:
        sys.exit(f"no case matches '{options.filter.pattern}': see --list")
    if options.list:
        print(*names, sep="\n")
        return
    if len(libraries.CPUS) < 2:
        sys.exit("the benchmarks need two CPUs")
    os.sched_setaffinity(0, libraries.CPUS)

    ours = [] if options.peers_only else [libraries.cohort(jobs.installed(options.prefix))]
    peers = [libraries.peer(key) for key in options.peers]
    samples = {library.name: Samples() for library in ours + peers}
    bare = Samples()
    if options.quick:
        samples.update({peer.name: Samples.load(peer.saved_samples()) for peer in peers})
        saved = {peer.name: samples[peer.name] for peer in peers}
        if unsaved := [c for c in cases if not score.common_distances(c, serving(c, saved))]:
            sys.exit(f"too few samples of {unsaved[0]} are saved: run without --quick first")
        run_rounds(cases, ours, samples, options.rounds or 1, bare)
    else:
        run_rounds(cases, ours + peers, samples, options.rounds or 5, bare)
        for peer in peers:
            samples[peer.name].save(peer.saved_samples())

    if options.peers_only:
        print(score.times_table({case: {} for case in cases}, samples, bare))
        return
    own = samples[ours[0].name]
    compared = {case: score.ratios(case, own, serving(case, samples)[1:]) for case in cases}
    paragraphs = (
        [score.times_table(compared, samples, bare), *score.summary(compared)] if cases else []
    )
    if FOOTPRINT in names:
        paragraphs.append(footprint(*ours))
    report = "\n\n".join(paragraphs)
    print(report)
    (libraries.OUTPUT / "results.md").write_text(report + "\n")


if __name__ == "__main__":
    main()
