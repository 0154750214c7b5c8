"""Read the ads of a pool, from files or from its collector."""

from collections.abc import Iterable, Iterator

from shunter.classad.ad import AdView
from shunter.classad.eval.evaluation import attribute_or_error, string_attribute
from shunter.classad.formats.files import read_entries
from shunter.classad.formats.stream import Entry, Source
from shunter.classad.values import is_true
from shunter.diagnostics import ShunterError, Span

_DYNAMIC = "DynamicSlot = true"


class Pool:
    """A pool's slots and schedds.

    Dynamic slots are only counted, since the negotiator matches their parents. `errors` are the ads that
    could not be read.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.slots: list[AdView] = []
        self.schedds: list[AdView] = []
        self.errors: list[ShunterError] = []
        self.dynamic = self.others = 0
        for ad, _, _, error in entries:
            if ad is not None:
                self.add(ad)
            elif error:
                self.errors.append(error)

    def add(self, ad: AdView) -> None:
        """File the ad as a slot or a schedd, or count it as something else."""
        if ad.line("dynamicslot") == _DYNAMIC:
            self.dynamic += 1
        elif (kind := (ad.string("MyType") or "").lower() or _guess_kind(ad)) == "scheduler":
            self.schedds.append(ad)
        elif kind not in ("machine", "slot"):
            self.others += 1
        elif is_true(attribute_or_error(ad, "dynamicslot")) or string_attribute(ad, "slottype") == "Dynamic":
            self.dynamic += 1
        else:
            self.slots.append(ad)

    def domain(self) -> str:
        """The UidDomain that all slots share, or "" if there is none or it is the first slot's Machine."""
        if len({slot.line("uiddomain") for slot in self.slots}) != 1:
            return ""
        domain = string_attribute(self.slots[0], "uiddomain") or ""
        return domain if domain != string_attribute(self.slots[0], "machine") else ""


def _guess_kind(ad: AdView) -> str:
    if "StartSchedulerUniverse" in ad or "StartLocalUniverse" in ad:
        return "scheduler"
    return "job" if "ClusterId" in ad else "machine"


def _entries(source: Source) -> Iterator[Entry]:
    """The file's ads, with an error in place of each that is only the rest of the ad before it."""
    source.unwanted = _DYNAMIC
    previous = None
    for entry in read_entries(source):
        if previous and entry.ad and _are_one_ad(previous, entry.ad):
            message = "this seems to be the rest of the ad before it, with which it shares no attribute"
            span = Span(entry.file, entry.line)
            yield entry._replace(ad=None, error=ShunterError(message, span, "remove the blank line above it"))
        else:
            yield entry
        previous = entry.ad


def _are_one_ad(first: AdView, second: AdView) -> bool:
    """Two slots have attributes in common, unless one is dynamic, and so may have been read only in part."""
    if not first.keys().isdisjoint(second.keys()):
        return False
    return all(_guess_kind(ad) == "machine" and ad.line("dynamicslot") != _DYNAMIC for ad in (first, second))


def read_pool(paths: list[str]) -> Pool:
    """Read files of ads. An empty file is an empty pool, as `condor_status -l` prints it."""
    pool = Pool(entry for path in paths for entry in _entries(Source.open(path)))
    if not (pool.slots or pool.schedds or pool.dynamic):
        if pool.errors:
            raise pool.errors[0]
        if pool.others:
            message = f"{', '.join(paths)} holds ads, but none of a slot or a schedd"
            raise ShunterError(message, help="`--slots` takes the output of `condor_status -l`")
    return pool


def query_pool(host: str = "") -> Pool:
    """Ask a collector for its ads; by default, the one in HTCondor's configuration."""
    from shunter.bindings import import_bindings

    try:
        htcondor2 = import_bindings()
    except ShunterError as error:
        help = f"{error.help}; or save `condor_status -l` to a file and give it to `--slots`"
        raise ShunterError(f"`--pool` cannot query: {error.message}", help=help) from None
    try:
        collector = htcondor2.Collector(host or None)
        ads = collector.query(htcondor2.AdTypes.Startd) + collector.query(htcondor2.AdTypes.Schedd)
    except (htcondor2.HTCondorException, ValueError) as error:
        place = f"the collector at {host}" if host else "the configured collector"
        help = "name it as `--pool HOST[:PORT]`, and check that `condor_status` reaches it"
        raise ShunterError(f"cannot query {place}: {str(error).strip()}", help=help) from None
    texts: Iterator[str] = (ad.printOld() + "\n" for ad in ads)
    return Pool(_entries(Source(host or "<collector>", texts)))
