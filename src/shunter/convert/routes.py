"""Convert an old route to statements, including what it needs to behave as before on a CE.

A CE used to merge generated defaults into each route's ad, and now runs stock transforms before and after the
route. The two set nearly the same attributes at different times, so a route that relied on the old order
needs extra statements, or else a warning.
"""

import re

from shunter.classad.syntax.nodes import Literal, Node, Reference, rewrite
from shunter.classad.universes import GRID, VANILLA
from shunter.convert import stock
from shunter.convert.body import Body
from shunter.convert.entries import OldEntry
from shunter.convert.macros import MacroMasker
from shunter.convert.printing import comment_lines, operand, strings_of
from shunter.convert.report import ConversionLog
from shunter.routing.route import SETTINGS
from shunter.transform.inlining import is_constant
from shunter.transform.old_syntax import OldAttribute

KEEPER = "KeepRouteValues"
# HTCondor took these as written. It wrote the route's own attributes into the other settings.
_AS_WRITTEN = ("GridResource", "MaxJobs", "MaxIdleJobs", "SendIDTokens")
_DEFINED_CPUS = "EVALSET RequestCpus RequestCpus ?: 1"
_OLD_REQUIREMENTS = "(RequestGpus ?: 0) >= (TARGET.Gpus ?: 0)"
_PLAIN_WORD = re.compile(r"[\w@.\ue000\ue001-]+")


class RouteBody(Body):
    """Converts a route in the old ClassAd syntax to transform statements.

    `kept` names the attributes that the route saves because a stock transform would overwrite them. The
    generated post-route transform KeepRouteValues restores them.
    """

    def __init__(self, entry: OldEntry, macros: MacroMasker, report: ConversionLog) -> None:
        super().__init__(entry, macros, report)
        self.kept: list[str] = []
        self.universe = GRID
        self._unused.discard("overrideroutingentry")
        if "targetuniverse" in self.ad:
            number = self.fixed_value("targetuniverse", "the conversion depends on it")
            if type(number) is int and number:
                self.universe = number
            else:
                message = "`TargetUniverse` is not a number, so this was and is a grid route"
                self._report.warn("kept-quirk", message, self.ad["targetuniverse"].span, "vanilla is 5")

    def _head(self) -> list[str]:
        # The statement UNIVERSE would turn a CE's whole-node jobs off.
        lines = [*super()._head(), *self._comments_for("targetuniverse"), f"TargetUniverse = {self.universe}"]
        for setting in SETTINGS:
            key = setting.lower()
            self._unused.discard(key)
            if key not in self.ad or setting == "TargetUniverse":
                continue
            if setting == "GridResource" and self.universe != GRID:
                self._comments.pop(key, None)
            else:
                lines += [*self._comments_for(key), f"{setting} = {self._setting(setting, self.ad[key])}"]
        return lines

    def _setting(self, setting: str, attribute: OldAttribute) -> str:
        key, node = setting.lower(), attribute.node
        if setting not in _AS_WRITTEN:
            return self._stored(self._on_job(key), key)
        if setting == "SendIDTokens" and isinstance(node, Literal) and node.value and strings_of(node):
            message = (
                "`SendIDTokens` lost its quotes in an old route and sent nothing; now the tokens are sent"
            )
            self._report.warn("changed-value", message, attribute.span)
        return self._variable_text(attribute) if setting.startswith("Max") else self._stored(node, key)


class CeRouteBody(RouteBody):
    """Converts an old route on a CE to statements.

    `had_defaults` says that the CE's generated defaults applied to the route, and `had_transforms` that the
    stock transforms already did.
    """

    def __init__(
        self,
        entry: OldEntry,
        macros: MacroMasker,
        report: ConversionLog,
        *,
        had_defaults: bool,
        had_transforms: bool,
    ) -> None:
        super().__init__(entry, macros, report)
        self._had_defaults = had_defaults
        self._had_transforms = had_transforms
        self._own = {key: each for key, each in entry.ad.items() if each.edit[0]}
        self._written = {stock.written_by(each): each for each in self._own.values()}
        self._variable_lines: list[str] = []
        self._late: list[str] = []
        if had_defaults:
            self._drop_useless_deletions()
            self._bring_in_defaults()
            self._report_order()
            self._report_premature_reads()
            self._report_stock_changes()
        if not had_transforms:
            self._follow_earlier_transforms()

    def lines(self) -> list[str]:
        """The lines of the route, with each `default_*` attribute turned into a variable."""
        for name in stock.VARIABLES:
            self._make_variable(name)
        return super().lines()

    def _drop_useless_deletions(self) -> None:
        for name in stock.RESTORED:
            if f"copy_{name}" not in self._own and (own := self._own.pop(f"delete_{name}", None)):
                del self.ad[f"delete_{name}"]
                message = f"`{own.name}` had no effect, since the CE's old defaults put the value back"
                self._report.warn("no-effect", message, own.span, "it is left out")

    def _bring_in_defaults(self) -> None:
        opened = {key: self._macros.opened(attribute) for key, attribute in self.ad.items()}
        for key, defaults in stock.relied_on(opened).items():
            for default in defaults:
                self.ad[default.name.lower()] = default
                self._comments[default.name.lower()] = ["As the CE's old defaults did."]
                name = default.edit[1]
                if stock.comes_too_late(default, key) and name.lower() in stock.names_read(opened[key]):
                    message = f"`{self.ad[key].name}` reads `{name}` before the old defaults gave it a value"
                    help = "the output does the same; move the statement below the others to mend it"
                    self._report.warn("kept-quirk", message, self.ad[key].span, help)
            names = ", ".join(sorted({f"`{each.name}`" for each in defaults}))
            message = f"`{self.ad[key].name}` builds on the CE's old defaults, so the route repeats {names}"
            help = "whole-node jobs, and what the CE takes from its host, are not accounted for"
            self._report.note("old-default", message, self.ad[key].span, help)

    def _report_order(self) -> None:
        for key, attribute in self._own.items():
            keyword, name = attribute.edit[0], stock.written_by(attribute)
            if self._was_overwritten(attribute):
                if name in stock.OVERWRITTEN or name == "environment":
                    message = (
                        f"`{attribute.name}` was overwritten by the CE's old defaults, as it is by today's"
                    )
                    self._report.warn("overwritten", message, attribute.span, _usual_way(name))
                else:
                    message = f"`{attribute.name}` was overwritten by the CE's old defaults; now it stands"
                    self._report.warn("changed-value", message, attribute.span)
            elif (
                name.endswith("maxmemory")
                and not self._own.keys().isdisjoint(("set_requestcpus", "eval_set_originalcpus"))
                and "requestcpus" in stock.names_read(attribute)
            ):
                message = f"`{attribute.name}` now gives `RequestMemory` by the stock `RequestCpus`"
                self._report.warn("changed-value", message, attribute.span, _usual_way("requestcpus"))
            elif keyword == "COPY" and (source := attribute.edit[1]).lower() in stock.COPIED:
                if name not in (f"orig_{source.lower()}", "wholenodes"):
                    message = (
                        f"`{attribute.name}` hid the job's `{source}` from the old defaults; now it counts"
                    )
                    self._report.warn("changed-value", message, attribute.span)
            elif keyword == "EVALSET" and key > f"eval_set_{stock.INPUTS.get(name, '~').lower()}":
                message = f"`{attribute.name}` ran too late to change `{stock.INPUTS[name]}`; now it counts"
                self._report.warn("changed-value", message, attribute.span)

    def _report_premature_reads(self) -> None:
        for name in stock.READ_BEFORE_MEMORY:
            own = self._own.get(f"set_{name}")
            if own and "requestmemory" in stock.names_read(self._macros.opened(own)) - self._written.keys():
                message = f"`{own.name}` found `RequestMemory` undefined; now it reads the job's"
                self._report.warn("changed-value", message, own.span)

    def _report_stock_changes(self) -> None:
        """Note what a job can now decide for itself, which the old defaults decided for it."""
        if not all(map(self._given, stock.VARIABLES)):
            message = "a job's own `default_*` attributes, such as `default_maxMemory`, no longer count"
            help = "to honour one, write `default_maxMemory = $(MY.default_maxMemory:2000)`"
            self._report.note("stock-change", message, None, help)
        if self.universe == VANILLA and not self._given("WantWholeNode"):
            message = "a job that has `WantWholeNode = undefined` now fails in the stock transforms"
            help = "if such jobs come, add `EVALSET WantWholeNode WantWholeNode =?= true` to the route"
            self._report.note("stock-change", message, None, help)
        if self.universe != GRID:
            if "requirements" not in self._written:
                message = "a job's own `Requirements` now reaches the pool; the CE's old defaults replaced it"
                help = f"to replace it as before, add `SET Requirements {_OLD_REQUIREMENTS}` to the route"
                self._report.note("stock-change", message, None, help)
            return
        if "eval_set_remote_queue" in self._own:
            return
        if own := self._written.get("batchqueue"):
            message = f"`{own.name}` lost to the `remote_queue` of the CE's old defaults; now it counts"
            self._report.warn("changed-value", message, own.span)
        elif not self._picks_queue():
            message = "the queue is now `BatchQueue`, not `remote_queue`, and a job that sets either keeps it"
            help = "a job's `batch_queue` no longer counts; update whatever reads `remote_queue`"
            self._report.note("stock-change", message, None, help)

    def _given(self, name: str) -> OldAttribute | None:
        """What gave the old defaults this input: the route's own attribute, or else an edit of the job's."""
        keys = (f"{prefix}{name.lower()}" for prefix in ("", "eval_set_", "set_"))
        return next((self.ad[key] for key in keys if key in self.ad), self._written.get(name.lower()))

    def _picks_queue(self) -> bool:
        return bool(self._given("queue") or self._given("batch_queue"))

    def _was_overwritten(self, attribute: OldAttribute) -> bool:
        name = stock.written_by(attribute)
        return self._had_defaults and name in stock.EVALUATED and f"eval_set_{name}" not in self._own

    def _follow_earlier_transforms(self) -> None:
        """Adapt to the pre-route transforms, which rename the token's attributes and edit two others."""
        for key, attribute in self._own.items():
            keyword, name = attribute.edit
            if keyword == "COPY":
                moved = attribute._replace(name=f"copy_{_renamed(name)}")
            else:
                moved = attribute._replace(node=rewrite(attribute.node, _follow_token))
            if moved[:2] != attribute[:2]:
                self.ad[key] = moved
                message = (
                    f"`{attribute.name}` now reads `orig_AuthToken*`, where a CE puts the token's attributes"
                )
                self._report.note("old-default", message, attribute.span)
            if key == "copy_periodicremove":
                message = (
                    f"`{attribute.name}` finds nothing: the stock transform Cleanup now deletes it first"
                )
                self._report.warn("changed-value", message, attribute.span)
            elif key == "copy_requirements":
                message = f"`{attribute.name}` now finds `{_OLD_REQUIREMENTS}` where the job has `true`"
                self._report.warn(
                    "changed-value", message, attribute.span, "the stock transform Base sets it"
                )

    def _make_variable(self, name: str) -> None:
        """Turn a `default_*` attribute into a variable. The route's own attribute won, and `set_` lost."""
        keys = [key for key in (name, f"eval_set_{name}", f"set_{name}") if key in self.ad]
        if not keys:
            return
        attribute = self.ad[keys[0]]
        keyword, spelling = attribute.edit
        node = {"SET": lambda _: attribute.node, "EVALSET": self._evaluated, "": self._on_job}[keyword](
            keys[0]
        )
        is_read = self._is_read(name) or (not is_constant(node) and keyword == "EVALSET")
        if is_constant(node):
            self._variable_lines += [*self._comments_for(keys[0]), self._constant_variable(spelling, node)]
        else:
            source = Reference(spelling) if keyword and is_read else node
            self._late += [] if is_read else self._comments_for(keys[0])
            self._late.append(self._computed_variable(spelling, source))
        if not is_read:
            for key in keys:
                if key != name:
                    del self.ad[key]
        if self._had_defaults:
            message = f"`{attribute.name}` became the variable `{spelling}`, which the stock transforms read"
            self._report.note("default-variable", message, attribute.span)
        else:
            message = (
                f"`{attribute.name}` became a variable; the stock transforms ignored it, and now read it"
            )
            self._report.warn("changed-value", message, attribute.span)

    def _is_read(self, name: str) -> bool:
        """Whether an edit reads the attribute, or CERequirements passes it to the submit script."""
        edits = [self._macros.opened(each) for each in self.ad.values() if each.edit[0]]
        in_strings = any(name in text.lower() for each in edits for text in strings_of(each.node))
        return in_strings or any(name in stock.names_read(each) for each in edits)

    def _constant_variable(self, name: str, node: Node) -> str:
        """Assign a constant. The stock transforms paste it into expressions, the queue within quotes."""
        if name.lower() != "default_queue":
            return f"{name} = {self._evaluated_text(operand(node, self._macros))}"
        if isinstance(node, Literal) and isinstance(node.value, str) and _PLAIN_WORD.fullmatch(node.value):
            return f"{name} = {self._macros.restored(node.value)}"
        return f"EVALMACRO {name} {self._evaluated_text(node)}"

    def _computed_variable(self, name: str, node: Node) -> str:
        """Assign an expression, which the stock transforms evaluate. The queue must be a plain word."""
        text = f"{self._evaluated_text(operand(node, self._macros))} ?: {stock.VARIABLES[name.lower()]}"
        if name.lower() == "default_queue":
            return f"EVALMACRO {name} {text}"
        return f"{name} = ({text})" if name.lower() == "default_maxwalltime" else f"{name} = {text}"

    def _head(self) -> list[str]:
        return [*super()._head(), *self._variable_lines]

    def _tail(self) -> list[str]:
        lines = [*self._late]
        if self._had_defaults:
            lines += [*self._inputs(), *self._queue(), *self._undefined_inputs()]
        if not self._had_transforms:
            lines += [*self._environment(), *self._saved_values()]
        return lines

    def _inputs(self) -> list[str]:
        """Copy the route's own attributes into the job, where the stock transforms look for them."""
        lines = []
        for key in stock.INPUTS:
            if key in self.ad and key not in stock.VARIABLES:
                name = self.ad[key].name
                lines += [
                    *self._comments_for(key),
                    f"EVALSET {name} {self._evaluated_text(self._on_job(key))}",
                ]
                message = f"`{name}` is now set in the job, where the stock transforms look for it"
                self._report.warn("changed-value", message, self.ad[key].span)
        wanted = self.ad.get("set_default_cerequirements")
        if wanted and not isinstance(wanted.node, Literal):
            # The stock transform pastes the attribute's text.
            lines.append("EVALSET default_CERequirements default_CERequirements")
        return lines

    def _queue(self) -> list[str]:
        lines = []
        if self.universe == GRID and self._picks_queue():
            written = set(map(stock.written_by, self.ad.values()))
            rivals = [name for name in ("BatchQueue", "remote_queue") if name.lower() not in written]
            lines = [f"DELETE {name}" for name in rivals]
            lines = lines and ["# As before, the job cannot override the route's queue with these.", *lines]
        return lines + ["EVALSET BatchQueue batch_queue"] * bool(self._given("batch_queue"))

    def _undefined_inputs(self) -> list[str]:
        def may_be_undefined(name: str) -> bool:
            given = self._given(name)
            return given is not None and not is_constant(self._macros.opened(given).node)

        lines = []
        for name in filter(may_be_undefined, stock.TESTED_FOR_PRESENCE):
            lines += [
                f"EVALMACRO no_{name} {name} =?= undefined",
                f"if $(no_{name})",
                f"  DELETE {name}",
                "endif",
            ]
        if may_be_undefined("WantWholeNode"):
            lines.append("EVALSET WantWholeNode WantWholeNode =?= true")
        return lines and [
            "# Unlike the old defaults, the stock transforms trip over an undefined value.",
            *lines,
        ]

    def _environment(self) -> list[str]:
        if own := self._written.get("osg_environment"):
            message = "the stock transform Env now overwrites `osg_environment`"
            self._report.warn("overwritten", message, own.span, _usual_way("environment"))
        own = self._written.get("environment")
        if own is None or self._was_overwritten(own):
            return []
        message = (
            "the stock transform Env now adds the CE's own variables to this `Environment`, and sorts it"
        )
        self._report.warn("overwritten", message, own.span, _usual_way("environment"))
        return [
            "# The stock transform Env builds the environment from this.",
            "COPY Environment orig_environment",
        ]

    def _saved_values(self) -> list[str]:
        """Save the attributes that a stock transform will overwrite, for KEEPER to put back."""
        overwritten = stock.OVERWRITTEN | (stock.OVERWRITTEN_IN_POOL if self.universe == VANILLA else set())
        written = {name: own for name, own in self._written.items() if not self._was_overwritten(own)}
        requests = {stock.REQUESTS[name]: own for name, own in written.items() if name in stock.REQUESTS}
        edits = [each for each in self.ad.values() if each.edit[0] in ("SET", "EVALSET")]
        spellings = {stock.written_by(each): each.edit[1] for each in edits}
        lines = []
        for name, own in ((requests if self._had_defaults else {}) | written).items():
            if name not in overwritten:
                continue
            self.kept.append(spelling := spellings.get(name, name))
            message = f"a stock transform now overwrites `{spelling}`; transform {KEEPER} puts it back"
            self._report.note("overwritten", message, own.span, _usual_way(name))
            copy, switch = f"COPY {spelling} kept_{spelling}", f"keep_{spelling}"
            if name not in written and self.universe == VANILLA:
                lines += [
                    f"EVALMACRO {switch} WantWholeNode =!= true",
                    f"if $({switch})",
                    f"  {copy}",
                    "endif",
                ]
            else:
                lines += [copy, f"{switch} = true"]
            if name == "requestcpus" and not is_constant(own.node):
                lines += ["# The stock transform Cpus fails on an undefined value.", _DEFINED_CPUS]
        return lines and [*comment_lines(f"For {KEEPER}, which runs after the stock transforms."), *lines]


def keeper_lines(names: list[str]) -> list[str]:
    """Return the statements of KeepRouteValues, a transform that restores attributes saved by a route.

    Each `kept_X` is renamed to X only if the route set the variable `keep_X`, so a job cannot supply its own.
    """
    once = {name.lower(): name for name in names}.values()
    return [line for n in once for line in (f"if $(keep_{n}:false)", f"  RENAME kept_{n} {n}", "endif")]


def _usual_way(name: str) -> str:
    ways = {
        "requestmemory": "`SET maxMemory` or `default_maxMemory =`",
        "requestcpus": "`SET xcount` or `default_xcount =`",
        "batchruntime": "`SET maxWallTime` or `default_maxWallTime =`",
        "cerequirements": "`SET default_CERequirements`",
        "environment": "`default_pilot_job_env =`",
    }
    return f"the usual way is {ways[name]}" if name in ways else ""


def _renamed(name: str) -> str:
    return f"orig_{name}" if name.lower().startswith("authtoken") else name


def _follow_token(node: Node) -> Node:
    if isinstance(node, Reference) and node.prefix in ("", "my"):
        return Reference(_renamed(node.name), node.scope)
    return node
