"""Read which hooks a configuration defines, and choose those that apply to a job."""

import re
from typing import NamedTuple

from shunter.classad.ad import AdView
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.config.errors import ConfigError, excerpt
from shunter.config.table import Config
from shunter.diagnostics import Finding, ShunterError
from shunter.transform.statements import Statement

DEFAULT_TIMEOUT = 60
HOOK_KEYWORD = "JOB_ROUTER_HOOK_KEYWORD"
HOOK_KINDS = "TRANSLATE_JOB", "UPDATE_JOB_INFO", "JOB_FINALIZE", "JOB_EXIT", "JOB_CLEANUP"
HOOK_SETTING = re.compile(rf"(.+)_(?:HOOK_(?:{'|'.join(HOOK_KINDS)})|ATTRS_TO_COPY)", re.IGNORECASE)


class Hook(Statement):
    """One hook: its setting's `name`, its program's `path`, and its time limit in seconds.

    It is a statement so that a trace can name it as the writer of an attribute.
    """

    __slots__ = ("name", "path", "timeout")

    def __init__(self, config: Config, name: str) -> None:
        source = config.source(name)
        assert source is not None
        super().__init__(source)
        self.name, self.path = name, config.sources.locate(config.get(name))
        self.timeout = max(config.integer(f"{name}_TIMEOUT", DEFAULT_TIMEOUT), 1)

    def not_allowed(self) -> ConfigError:
        """Return the error to raise when a job needs this hook but running commands is not allowed."""
        help = "hooks run only for the installed configuration, or with `--allow-commands`"
        return ConfigError(
            f"this line would run the hook {excerpt(self.path)}", self.span, help, rule="command-not-allowed"
        )


class HookSet(NamedTuple):
    """The hooks configured for one hook keyword.

    `attrs_to_copy` are the keys of further attributes to mirror from the copy to the source job.
    """

    translate: Hook | None = None
    update: Hook | None = None
    finalize: Hook | None = None
    cleanup: Hook | None = None
    attrs_to_copy: tuple[str, ...] = ()


NO_HOOKS = HookSet()


class JobHooks:
    """A configuration's hooks, by keyword. A setting that cannot be read is added to `findings`."""

    def __init__(self, config: Config, context: Context, findings: list[Finding]) -> None:
        self._context = context
        self._by_keyword: dict[str, HookSet] = {}
        self._default = ""
        names = (definition.name.rpartition(".")[2] for definition in config.definitions())
        try:
            for keyword in dict.fromkeys(
                found[1].upper() for found in map(HOOK_SETTING.fullmatch, names) if found
            ):
                self._by_keyword[keyword] = _read(config, keyword)
            self._default = config.get(HOOK_KEYWORD)
        except ShunterError as error:
            findings.append(error.finding("bad-value"))

    def of(self, job: AdView) -> HookSet:
        """The hooks for a source job. Its own HookKeyword, if that is a string, overrides the site's."""
        if not self._by_keyword:
            return NO_HOOKS
        own = attribute_or_error(job, "HookKeyword", None, self._context)
        return self._by_keyword.get((own if isinstance(own, str) else self._default).upper(), NO_HOOKS)

    @property
    def translators(self) -> list[Hook]:
        """The translate hooks of all hook keywords. Any may run, since a job can set its own HookKeyword."""
        return [hooks.translate for hooks in self._by_keyword.values() if hooks.translate]

    @property
    def programs(self) -> list[Hook]:
        """Every hook of every keyword."""
        return [hook for hooks in self._by_keyword.values() for hook in hooks[:4] if hook]


def _read(config: Config, keyword: str) -> HookSet:
    def hook(*kinds: str) -> Hook | None:
        names = (f"{keyword}_HOOK_{kind}" for kind in kinds)
        return next((Hook(config, name) for name in names if config.get(name)), None)

    return HookSet(
        hook("TRANSLATE_JOB"),
        hook("UPDATE_JOB_INFO"),
        hook("JOB_FINALIZE", "JOB_EXIT"),
        hook("JOB_CLEANUP"),
        tuple(name.lower() for name in config.names(f"{keyword}_ATTRS_TO_COPY")),
    )
