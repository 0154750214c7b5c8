"""The schedd's part of a configuration, in the form that the rules take."""

import re

from shunter.analysis.def_use import POST, PRE, Stage
from shunter.analysis.inlining import inline_macros
from shunter.config.macros import Macro
from shunter.config.table import Definition
from shunter.config.text import SourceText
from shunter.lint.site import Site
from shunter.lint.vocabulary import setting_domain
from shunter.submit.schedd import REQUIREMENT_PREFIX, TRANSFORM_PREFIX
from shunter.transform.statements import Transform

# The lists whose items name further settings. Each list's name is the common prefix and `NAMES`.
NAMED_FAMILIES = (
    TRANSFORM_PREFIX,
    REQUIREMENT_PREFIX,
    *(f"SYSTEM_PERIODIC_{action}_" for action in ("HOLD", "RELEASE", "REMOVE", "VACATE")),
    "JOB_ROUTER_CREATE_IDTOKEN_",
)


class ScheddSite(Site):
    """The schedd's part of a configuration, presented as a `Site` so that the same rules can check it.

    It has no routes. Its steps are the job transforms, followed by one for each setting that is evaluated on
    a job. `settings` holds those settings with their macros inlined, and `routing` is the router's `Site`.
    """

    def __init__(self, routing: Site) -> None:
        rules = routing.schedd_rules
        self.routing, self.router, self.stock, self.samples = (
            routing,
            routing.router,
            routing.stock,
            routing.samples,
        )
        self.config, self.context = rules.config, rules.context
        self.routes = []
        # `bad-policy` says more about a requirement that does not parse.
        self.findings = [each for each in rules.findings if each.rule != "bad-value"]
        self._inlined: set[str] = set()
        in_force = (
            self.config.definition(each.name.rpartition(".")[2]) for each in self.config.definitions()
        )
        self.settings = {
            each: inline_macros(each.value, self._text_of)
            for each in in_force
            if each and each.value.size and setting_domain(each.name)
        }
        # One that was converted from the old syntax has no statements in any file.
        transforms = [
            each
            for each in rules.transforms + rules.dropped
            if not (self.config.raw(TRANSFORM_PREFIX + each.name) or "").startswith("[")
        ]
        stages = self._stages_of({PRE: transforms})
        for position, (definition, value) in enumerate(self.settings.items()):
            holder = Transform(definition.name.rpartition(".")[2], definition.span, value)
            stages.append(Stage(holder, POST, position, set(), self.config.sources))
            stages[-1].add_setting(value)
        self._analyse(stages)

    def _text_of(self, macro: Macro) -> SourceText | None:
        if macro.function or macro.body.upper() == "ROUTED_JOB_MAX_TIME":
            return None
        self._inlined.add(macro.body.lower())
        definition = self.config.definition(macro.body)
        return definition.value if definition and definition.value.size else None

    def owns(self, definition: Definition) -> bool:
        """Whether a setting is analysed here: a job transform, one of `settings`, or a macro in those."""
        name = definition.name
        is_transform = re.match(f"(?i){TRANSFORM_PREFIX}", name) is not None
        return is_transform or definition in self.settings or name.lower() in self._inlined
