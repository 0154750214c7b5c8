"""The line `use CATEGORY : Name(arguments), ...`, which stands for the lines of a template.

Templates come from HTCondor's own tables. Where those are missing, the few that decide what becomes of a job
are written out here, and any other gives a placeholder to each setting that it may set (see `tables`).
"""

import re
from collections.abc import Iterator

from shunter.classad.strings import C_SPACE
from shunter.config.defaults import tables
from shunter.config.errors import ConfigError, excerpt
from shunter.config.syntax import comma_list, is_macro_name
from shunter.release import Release
from shunter.text import closest

_HEAD = re.compile(r"[\s,]*+([^\s,(]*+)\s*+")
_BRACKET = re.compile(r"[()]")
# `$(2)`, `$(2:default)`, `$(2?)` for whether it is given, `$(2+)` for the rest too, `$(0#)` for a count.
_ARGUMENT = re.compile(r"\$\((\d{1,2})([?+#]?)(?::((?:[^()]|\([^()]*\))*+))?\)")

_OWN = {
    "role:submit": "DAEMON_LIST = $(DAEMON_LIST) SCHEDD",
    "role:execute": "DAEMON_LIST = $(DAEMON_LIST) STARTD",
    "role:centralmanager": "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR",
    "feature:remote_config": """
        use FEATURE : Remote_Runtime_Config($(0))
        PERSISTENT_CONFIG_DIR = $(SPOOL)
        ENABLE_PERSISTENT_CONFIG = True
    """,
    "feature:scheddusermapfile": """
        if ! $(2?)
          error : this template needs a map name and a map file
        endif
        CLASSAD_USER_MAPFILE_$(1) = $(2)
        SCHEDD_CLASSAD_USER_MAP_NAMES = $(SCHEDD_CLASSAD_USER_MAP_NAMES) $(1)
    """,
    "feature:setjobattrfromusermap": """
        if ! $(3?)
          error : this template needs the attribute to set, the attribute to look up and a map name
        elif $(4?)
          use FEATURE : ScheddUserMapFile($(3), $(4))
        endif
        JOB_TRANSFORM_Set$(1) = EVALSET $(1) userMap("$(3)", $(2), $(1))
        JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Set$(1)
        SUBMIT_REQUIREMENT_Require$(1) = $(1) isnt undefined
        SUBMIT_REQUIREMENT_Require$(1)_REASON = strcat("the map $(3) gives no $(1) for ", $(2) ?: "")
        SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Require$(1)
    """,
    "feature:assignaccountinggroup": """
        use FEATURE : ScheddUserMapFile(AssignAccountingGroup, $(1))
        JOB_TRANSFORM_AssignAccountingGroup @=end
          COPY Owner AcctGroupUser
          COPY AcctGroup RequestedAcctGroup
          EVALSET AcctGroup userMap("AssignAccountingGroup", AcctGroupUser, AcctGroup)
          EVALSET AccountingGroup join(".", AcctGroup, AcctGroupUser)
        @end
        JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) AssignAccountingGroup
        IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) AcctGroup AcctGroupUser AccountingGroup
        if $(2:true)
          SUBMIT_REQUIREMENT_CheckRequestedGroup = RequestedAcctGroup is undefined || \\
            RequestedAcctGroup == AcctGroup
          SUBMIT_REQUIREMENT_CheckRequestedGroup_REASON = strcat(Owner, " is not in ", RequestedAcctGroup)
          SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) CheckRequestedGroup
        endif
        SUBMIT_REQUIREMENT_AssignAccountingGroup = AcctGroup isnt undefined && AccountingGroup isnt undefined
        SUBMIT_REQUIREMENT_AssignAccountingGroup_REASON = strcat(Owner, " has no accounting group")
        SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) AssignAccountingGroup
    """,
}


def expand_use(category: str, calls: str, release: Release, within: str = "") -> Iterator[tuple[str, str]]:
    """Expand `use category : calls`, yielding each template's name and its text with arguments put in.

    `within` names the template that contains the `use` line, if one does.
    """
    for name, arguments in _calls(calls):
        key = f"{category}:{name}".lower()
        if key not in _templates(release):
            raise _unknown(category, name, release)
        spelling, text = _templates(release)[key]
        if tables.tables_of(release) or (text := _OWN.get(key, "")):
            yield spelling, _with_arguments(text, arguments)
        else:
            outline = _with_arguments(_templates(release)[key][1], arguments)
            yield spelling, "\n".join(_placeholder_lines(outline, within or spelling))


def template_text(template: str, release: Release) -> str:
    """Return the text of the `use` template `CATEGORY:Name`, without substituting its arguments.

    Raises ConfigError if there is no such template, or if its text needs an HTCondor that is not installed.
    """
    if (key := template.lower()) not in _templates(release):
        raise _unknown(*template.partition(":")[::2], release)
    spelling, text = _templates(release)[key]
    if not tables.tables_of(release):
        tables.require_known(text := _OWN.get(key) or tables.placeholder(spelling), release)
    return text


def template_names(category: str, release: Release) -> list[str]:
    """The templates of a category, sorted."""
    prefix = f"{category.lower()}:"
    return [
        name[len(prefix) :]
        for key, (name, _) in sorted(_templates(release).items())
        if key.startswith(prefix)
    ]


def is_template(text: str, release: Release) -> bool:
    """Whether `text` names a `use` template, as `CATEGORY:Name`, or a category of them."""
    category, _, name = text.partition(":")
    return text.lower() in _templates(release) if name else bool(template_names(category, release))


def _templates(release: Release) -> dict[str, tuple[str, str]]:
    return (tables.tables_of(release) or tables.outlines()).templates


def _unknown(category: str, name: str, release: Release) -> ConfigError:
    meant = closest(f"{category}:{name}", (spelling for spelling, _ in _templates(release).values()), 0.85)
    help = f"did you mean `{meant}`?" if meant else "`shunter config-val use FEATURE` lists a category"
    return ConfigError(f"unknown template {excerpt(f'{category}:{name}')}", help=help, rule="template")


def _placeholder_lines(outline: str, template: str) -> Iterator[str]:
    for item in outline.split("\t"):
        if item.startswith("use "):
            yield item
        elif is_macro_name(item):
            yield f"{item} = $({item}) {tables.placeholder(template)}"


def _with_arguments(text: str, arguments: str) -> str:
    items = comma_list(arguments)

    def argument(found: re.Match[str]) -> str:
        number, kind, default = int(found[1]), found[2], found[3]
        if not number:
            value = str(len(items)) if kind in ("#", "+") else arguments
        elif kind in ("#", "+"):
            value = "".join(arguments.split(",", number - 1)[number - 1 :])
        else:
            value = "".join(items[number - 1 : number])
        value = value.strip(C_SPACE) or _with_arguments(default or "", arguments)
        return str(int(bool(value))) if kind == "?" else value

    return _ARGUMENT.sub(argument, text)


def _calls(text: str) -> Iterator[tuple[str, str]]:
    position = 0
    while (head := _HEAD.match(text, position)) and (head[1] or head.end() < len(text)):
        position, arguments = head.end(), ""
        if text.startswith("(", position):
            depth = 0
            for bracket in _BRACKET.finditer(text, position):
                depth += 1 if bracket[0] == "(" else -1
                if not depth:
                    break
            else:
                raise ConfigError(f"the arguments of {excerpt(head[1])} lack a `)`", rule="template")
            position, arguments = bracket.end(), text[position + 1 : bracket.start()]
        yield head[1], arguments
