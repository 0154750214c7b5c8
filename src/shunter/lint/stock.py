"""Tell what came with the CE from what the site wrote, wherever the files are kept."""

from collections import Counter
from functools import cache

from shunter.config.loader import ConfigReader
from shunter.config.table import Config, Definition
from shunter.diagnostics import Span
from shunter.routing import stock
from shunter.routing.loading import SUBSYSTEM
from shunter.routing.table import ROUTE_PREFIX, TRANSFORM_PREFIX
from shunter.transform.parser import parse_transform
from shunter.transform.statements import Assignment, Write, walk

# The route that each package brings, and where it leads.
_PACKAGED = {
    "condor_pool": "",
    "slurm_cluster": "batch slurm",
    "pbs_cluster": "batch pbs",
    "lsf_cluster": "batch lsf",
    "sge_cluster": "batch sge",
    "ssh_endpoint": "batch $(bosco_rms) $(bosco_endpoint)",
}
# A file that is first to define this many of the stock transforms is some version of the CE's defaults.
_TRANSFORMS_IN_DEFAULTS = 7


@cache
def built_in() -> Config:
    """The built-in CE defaults alone, with no site's files."""
    reader = ConfigReader(SUBSYSTEM)
    for file in (stock.BEFORE_SITE, stock.AFTER_SITE):
        reader.read_text(stock.text_of(file), file)
    return reader.config


class Stock:
    """The set of a configuration's lines that came with the CE's packages. Use `span in stock`."""

    def __init__(self, config: Config) -> None:
        definitions = [old for each in config.definitions() for old in each.history()]
        originals = [each for each in definitions if _is_first_of_a_stock_transform(each)]
        counts = Counter(each.span.file for each in originals)
        routes = [each for each in definitions if is_route(each)]
        site_files = {each.span.file for each in routes if not _is_packaged_route(each)}
        defaults = {file for file, count in counts.items() if count >= _TRANSFORMS_IN_DEFAULTS}
        self._files = defaults - site_files
        self._lines = {
            (each.span.file, line)
            for each in definitions
            if not stock.is_stock(each.span) and (_is_packaged_route(each) or _matches_built_in(each))
            for line in range(each.span.line, each.last.span().line + 1)
        }

    def __contains__(self, span: Span | None) -> bool:
        """Whether the span is on a line that came with the CE's packages. False for None."""
        if span is None:
            return False
        return stock.is_stock(span) or span.file in self._files or span[:2] in self._lines


def is_route(definition: Definition) -> bool:
    """Whether the setting defines a route."""
    name = definition.name.upper()
    return name.startswith(ROUTE_PREFIX) and name != ROUTE_PREFIX + "NAMES"


def _is_first_of_a_stock_transform(definition: Definition) -> bool:
    is_transform = definition.name.upper().startswith(TRANSFORM_PREFIX)
    is_first = definition.previous is None or stock.is_stock(definition.previous.span)
    return is_transform and is_first and built_in().definition(definition.name) is not None


def _is_packaged_route(definition: Definition) -> bool:
    destination = _PACKAGED.get(definition.name[len(ROUTE_PREFIX) :].lower())
    if destination is None or not is_route(definition):
        return False
    route = parse_transform("", definition.span, definition.value)
    said = [
        (each.name.text.lower(), each.value.text.lower()) if isinstance(each, Assignment) else None
        for each in route.statements
    ]
    grid = [("targetuniverse", "9"), ("gridresource", f'"{destination}"')]
    return not (route.requirements or route.universe) and said == (
        grid if destination else [("targetuniverse", "5")]
    )


def _matches_built_in(definition: Definition) -> bool:
    """Whether it repeats a built-in definition. The CE's packages spread a few over other files."""
    model = built_in().definition(definition.name)
    if model is None:
        return False
    if not definition.name.upper().startswith(TRANSFORM_PREFIX):
        return definition.value.text == model.value.text
    is_apart = model.span.file == stock.AFTER_SITE or definition.name.lower().endswith("acctgroup")
    return is_apart and attributes_written(definition) == attributes_written(model)


def attributes_written(definition: Definition) -> set[str]:
    """The lower-case names of the attributes that a transform's text sets."""
    statements = walk(parse_transform("", definition.span, definition.value).statements)
    writes = (each for each in statements if isinstance(each, Write) and each.keyword != "EVALMACRO")
    return {each.name.text.lower() for each in writes}
