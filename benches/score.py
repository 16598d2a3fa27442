"""Turns samples into ratios, each family's figure and the score, as Markdown."""

import json
from collections import defaultdict
from collections.abc import Iterable
from statistics import geometric_mean

from cases import Case
from samples import ANY, DISTANCES, FAR, NEAR, Samples

CAP = 4.0


def common_distances(case: Case, libraries: Iterable[Samples]) -> list[str]:
    medians = [samples.medians(case) for samples in libraries]
    return [distance for distance in DISTANCES if all(distance in found for found in medians)]


def ratios(case: Case, ours: Samples, peers: list[Samples]) -> dict[str, float]:
    """The best peer's time over ours, at each distance at which every library was timed."""
    return {
        distance: min(peer.medians(case)[distance] for peer in peers) / ours.medians(case)[distance]
        for distance in common_distances(case, [ours, *peers])
    }


def family_figures(compared: dict[Case, dict[str, float]]) -> dict[str, float]:
    """A case counts once, whether it was compared at one distance or at both."""
    families = defaultdict(list)
    for case, found in compared.items():
        if found:
            families[case.family].append(geometric_mean(min(r, CAP) for r in found.values()))
    return {family: geometric_mean(figures) for family, figures in families.items()}


def table(rows: list[list[str]]) -> str:
    """Padded, so that it reads as well in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = []
    for first, *rest in [rows[0], rule, *rows[1:]]:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _time(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    return f"{microseconds:,.0f}" if microseconds >= 100 else f"{microseconds:#.3g}"


def times_table(
    compared: dict[Case, dict[str, float]], libraries: dict[str, Samples], bare: Samples
) -> str:
    """A case that has no ratio shows the times of the first library, and those that match."""
    rows = [["Case, in microseconds", "Cores", "Bare", *libraries, "Ratio"]]
    for case, found in compared.items():
        medians = [samples.medians(case) for samples in libraries.values()]
        limit = bare.medians(case.bare) if case.bare else {}
        for distance in found or medians[0]:
            times = [_time(median.get(distance)) for median in [limit, *medians]]
            rows.append([str(case), distance, *times, f"{found[distance]:.2f}" if found else ""])
    return table(rows)


def _chart(figures: dict[str, float]) -> str:
    return f"""```mermaid
xychart-beta horizontal
    x-axis {json.dumps(list(figures))}
    y-axis "The best peer's time over Cohort's" 0 --> {CAP:g}
    bar {[round(figure, 2) for figure in figures.values()]}
```"""


def _score_at(distance: str, compared: dict[Case, dict[str, float]]) -> list[str]:
    met = {
        case: {at: ratio for at, ratio in found.items() if at in (distance, ANY)}
        for case, found in compared.items()
    }
    if not any(distance in found for found in met.values()):
        return []
    count, score = sum(map(bool, met.values())), geometric_mean(family_figures(met).values())
    return [f"On {distance} cores alone, over the {count} cases met there, it is {score:.2f}."]


def summary(compared: dict[Case, dict[str, float]]) -> list[str]:
    paragraphs = []
    if figures := family_figures(compared):
        rows = [[family, f"{figure:.2f}"] for family, figure in figures.items()]
        score = ["**Score**", f"**{geometric_mean(figures.values()):.2f}**"]
        paragraphs.append(table([["Family", "Figure"], *rows, score]))
        paragraphs.append(_chart(figures))
        for distance in (NEAR, FAR):
            paragraphs.extend(_score_at(distance, compared))
        lowest = min((r, str(c), d) for c, found in compared.items() for d, r in found.items())
        paragraphs.append("The lowest ratio is {:.2f}: {}, {}.".format(*lowest))
    if missing := [str(case) for case, found in compared.items() if not found]:
        paragraphs.append(f"Not scored, for want of a common distance: {', '.join(missing)}.")
    return paragraphs
