"""Lay out a flow diagram: old routes on the left, new ones on the right, and ribbons of jobs between."""

from collections import Counter
from typing import NamedTuple

from shunter.cli.render.diff_text import UNROUTED
from shunter.diff.differences import Flow

WIDTH = 960
LEFT, RIGHT = 230, 730
_JOBS_HEIGHT = 300
_TOP = 30
_GAP = 10
_LABEL_HEIGHT = 16
# So that one lost job in a million still shows.
_THINNEST = 3
_MOST_ROUTES = 12
_KINDS = ("same", "edited", "gained", "moved", "lost")


class Bar(NamedTuple):
    """A route on one side of the diagram. `y` is its top, in pixels."""

    name: str
    jobs: int
    y: float
    height: float


class Ribbon(NamedTuple):
    """The jobs that go from an old route to a new one with one kind of change. `path` is in SVG."""

    old: str
    new: str
    kind: str
    jobs: int
    path: str


class Diagram(NamedTuple):
    """The shapes of the whole diagram."""

    height: float
    old: list[Bar]
    new: list[Bar]
    ribbons: list[Ribbon]


# An old route, a new route, and the kind of change.
_Band = tuple[str, str, str]


def kind_of(old: str | None, new: str | None) -> str:
    """Classify a changed job by its old and new routes: "edited", "lost", "gained" or "moved"."""
    return "edited" if old == new else "lost" if new is None else "gained" if old is None else "moved"


def lay_out(flows: list[Flow]) -> Diagram:
    """Lay out a Sankey diagram of jobs: a bar for each old and each new route, and ribbons between them."""
    bands = _bands(flows)
    total = bands.total()
    thickness = {band: max(_THINNEST, _JOBS_HEIGHT * jobs / total) for band, jobs in bands.items()}
    sizes = Counter[str]()
    for (old, new, _), jobs in bands.items():
        sizes.update({old: jobs, new: jobs})
    # With one order on both sides, only the jobs that move cross the picture.
    order = sorted(sizes, key=lambda name: (name == UNROUTED, " " in name, -sizes[name], name))
    (left, starts), (right, ends) = (_stack(side, order, bands, thickness) for side in (0, 1))
    ribbons = [
        Ribbon(*band, bands[band], _path(starts[band], ends[band], thickness[band]))
        for band in sorted(bands, key=lambda band: _KINDS.index(band[2]))
    ]
    bottom = max((bar.y + bar.height for bar in left + right), default=_TOP)
    return Diagram(round(bottom + _LABEL_HEIGHT), left, right, ribbons)


def _bands(flows: list[Flow]) -> Counter[_Band]:
    folded = _least_affected(flows)
    bands = Counter[_Band]()
    for flow in flows:
        old, new = (
            f"{len(folded)} other routes" if name in folded else name or UNROUTED
            for name in (flow.old, flow.new)
        )
        bands[old, new, kind_of(flow.old, flow.new)] += flow.changed
        bands[old, new, "same"] += flow.jobs - flow.changed
    return +bands


def _least_affected(flows: list[Flow]) -> set[str]:
    """The routes to draw as one, where there are too many."""
    lost, moved, changed, jobs = (Counter[str]() for _ in range(4))
    for flow in flows:
        for name in filter(None, {flow.old, flow.new}):
            lost[name] += flow.jobs * (flow.new is None)
            moved[name] += flow.jobs * (flow.old != flow.new)
            changed[name] += flow.changed
            jobs[name] += flow.jobs
    ranked = sorted(jobs, key=lambda name: (-lost[name], -moved[name], -changed[name], -jobs[name], name))
    return set(ranked[_MOST_ROUTES - 1 :]) if len(ranked) > _MOST_ROUTES else set()


def _stack(
    side: int, order: list[str], bands: Counter[_Band], thickness: dict[_Band, float]
) -> tuple[list[Bar], dict[_Band, float]]:
    """One side's bars, and where each band meets its bar."""
    rank = {name: at for at, name in enumerate(order)}
    bars, tops, y = [], {}, float(_TOP)
    for name in order:
        own = sorted(
            (band for band in bands if band[side] == name), key=lambda band: (rank[band[1 - side]], band[2])
        )
        if not own:
            continue
        height = sum(thickness[band] for band in own)
        margin = max(0, _LABEL_HEIGHT - height) / 2
        y += margin
        bars.append(Bar(name, sum(bands[band] for band in own), round(y, 1), round(height, 1)))
        for band in own:
            tops[band] = y
            y += thickness[band]
        y += margin + _GAP
    return bars, tops


def _path(start: float, end: float, thickness: float) -> str:
    middle = (LEFT + RIGHT) // 2
    low_start, low_end = start + thickness, end + thickness
    return (
        f"M{LEFT} {start:.1f}C{middle} {start:.1f} {middle} {end:.1f} {RIGHT} {end:.1f}"
        f"V{low_end:.1f}C{middle} {low_end:.1f} {middle} {low_start:.1f} {LEFT} {low_start:.1f}Z"
    )
