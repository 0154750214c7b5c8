"""Rules for expressions that are evaluated at another time, or against another ad, than their
author thought.
"""

from collections.abc import Iterator

from shunter.analysis.attributes import SLOT_ATTRIBUTES
from shunter.analysis.dataflow import always_precedes, precedes
from shunter.analysis.def_use import ATTRIBUTE, CHOICE, POST, PRE, SETTERS, Step, Use, attribute
from shunter.classad.analysis.predicates import own_attributes, predicates
from shunter.classad.syntax.nodes import Call, Reference, operands
from shunter.diagnostics import Finding, Fix, warning
from shunter.lint.edits import moved_below, replaced
from shunter.lint.site import Site
from shunter.lint.vocabulary import CHANGING, KNOWN, MATCHING, POLICIES, POLICY_DETAILS, SIZES
from shunter.text import listing

_SETTLED_LATE = ("my.requestcpus", "my.requestmemory", "my.batchruntime", "my.batchqueue")
_SAVED = ("orig", "old", "prev", "saved")


def _changes_later(step: Step) -> bool:
    """Whether the value depends on what is known only once the job is queued."""
    value = step.value
    names = {each.name.lower() for each in value.references}
    if any(type(node) is Call and node.name.lower() == "time" for node in value.nodes):
        return True
    return any(name in CHANGING or name in ("holdreason", "exitbysignal") for name in names)


def reads_slot(step: Step) -> bool:
    """Whether the step's expression refers to an attribute of the slot."""
    return any(
        each.prefix == "target" or each.name.lower() in SLOT_ATTRIBUTES for each in step.value.references
    )


def frozen_policies(site: Site) -> Iterator[Finding]:
    """Report EVALSET of an attribute that must stay an expression, such as PeriodicHold or Requirements.

    EVALSET evaluates it once, before the job has run or met a slot, and stores only the result.
    """
    for step in site.steps:
        name = step.key.removeprefix(ATTRIBUTE)
        if step.keyword != "EVALSET":
            continue
        if name in POLICIES or name in POLICY_DETAILS:
            names = (each.name for each in step.value.references)
            is_open = name in POLICIES and not all(map(site.is_known, names))
            is_frozen = _changes_later(step) or is_open or bool(name in POLICIES and step.value.macros)
        else:
            is_frozen = name in MATCHING and reads_slot(step)
        if is_frozen:
            yield warning(
                "frozen-policy",
                f"{step.name.text} is evaluated once, before the job is queued, and never again",
                step.keyword_text.span(),
                "use SET",
                label="this stores the result, not the expression",
                fix=None if step.reads(step.key) else replaced(step.keyword_text, "SET"),
            )


def self_references(site: Site) -> Iterator[Finding]:
    """Report a SET that stores an expression which refers to its own attribute."""
    for step in site.steps:
        if step.keyword not in ("SET", "DEFAULT"):
            continue
        for use in step.uses:
            if use.reference and (use.key == step.key or _leads_back(site, step, use.key)):
                yield _self_reference(step, use)
                break


def _leads_back(site: Site, step: Step, key: str) -> bool:
    """Whether the expressions stored by then make `key` depend on what `step` sets."""
    if not any(reader.order < step.order for reader in site.flow.readers(step.key, step.route)):
        return False
    pending, seen = [key], {key}
    while pending:
        writers = site.flow.earlier_writers(pending.pop(), step)
        if writers and writers[-1].keyword == "SET" and always_precedes(writers[-1], step):
            keys = {use.key for use in writers[-1].uses if use.reference} - seen
            if step.key in keys:
                return True
            seen |= keys
            pending += keys
    return False


def _self_reference(step: Step, use: Use) -> Finding:
    assert use.reference
    name, source = step.name.text, step.value.part(use.reference)
    key = name.lower()
    must_stay = key in MATCHING or key in POLICIES or _changes_later(step) or reads_slot(step)
    fix: Fix | None = None
    if use.key != step.key:
        help = f"{use.name.text} refers to {name}; save the old value with COPY or EVALSET"
    elif must_stay:
        help = f"write `($(MY.{name}))` to paste the old expression"
        fix = replaced(source, f"($(MY.{name}))")
    else:
        help = "use EVALSET, which stores the result"
        fix = replaced(step.keyword_text, "EVALSET") if step.keyword == "SET" else None
    message = f"{name} is stored as an expression that refers to itself, so it never has a value"
    label = "this is the new value, not the old one"
    return warning("self-reference", message, source.span(), help, label=label, fix=fix)


def router_names_in_schedd(site: Site) -> Iterator[Finding]:
    """Report a read of `orig_AuthToken*` in a schedd's job transform or submit requirement.

    These run before the router renames `AuthToken*` to that, so the attribute is undefined there.
    """
    for step in site.steps:
        for use in step.uses if "periodic" not in step.name.text.lower() else ():
            meant = use.name.text[len("orig_") :]
            if (
                use.key.startswith("my.orig_authtoken")
                and not step.reads(attribute(meant))
                and not site.flow.writers(use.key)
            ):
                yield _renamed(
                    f"{use.name.text} is still called {meant} here", use, meant, "the router renames it later"
                )


def renamed_attributes(site: Site) -> Iterator[Finding]:
    """Report a read of an attribute by its old name after a RENAME, or by its new `orig_` name before it."""
    renames = [step for step in site.flow.steps if step.keyword == "RENAME" and step.route is None]
    for step in site.steps:
        for use in step.uses:
            if not use.is_attribute or step.keyword == "=":
                continue
            finding = _old_name(site, step, use) or _new_name(site, step, use, renames)
            if finding:
                yield finding


def _old_name(site: Site, step: Step, use: Use) -> Finding | None:
    name = use.name.text
    for remover in site.flow.removers(use.key, step.route):
        is_gone = always_precedes(remover, step) or (
            step.is_deferred(use) and not remover.path and not remover.route
        )
        if remover.keyword != "RENAME" or not is_gone:
            continue
        meant = remover.moved(name)
        if site.flow.later_writers(use.key, remover) or step.reads(ATTRIBUTE + meant.lower()):
            return None
        note = "only a route's REQUIREMENTS sees the old name"
        return _renamed(f"{site.describe(remover)} renames {name} to {meant}", use, meant, note)
    return None


def _new_name(site: Site, step: Step, use: Use, renames: list[Step]) -> Finding | None:
    name = use.name.text
    meant = name[len("orig_") :]
    if not name.lower().startswith("orig_") or step.is_deferred(use) or step.reads(ATTRIBUTE + meant.lower()):
        return None
    for rename in renames:
        if precedes(step, rename) and rename.may_write(use.key) and rename.removes(ATTRIBUTE + meant.lower()):
            note = f"{site.describe(rename)} renames it later"
            return _renamed(f"{name} is still called {meant} here", use, meant, note)
    return None


def _renamed(message: str, use: Use, meant: str, note: str) -> Finding:
    fix = replaced(use.name, meant)
    label = "always undefined here"
    return Finding(
        "token-renamed", "warning", message, use.name.span(), label, (note,), f"write {meant}", fix=fix
    )


def conditions_on_results(site: Site) -> Iterator[Finding]:
    """Report a route's condition that reads what a transform sets after the route is chosen."""
    for step in site.steps:
        for use in step.uses if step.phase == CHOICE else ():
            name = use.name.text
            if site.is_supplied(name) or (
                step.reads(ATTRIBUTE + name.lower().removeprefix("orig_")) and "orig_" in use.key
            ):
                continue
            writers = [
                each for each in site.flow.writers(use.key, step.route) if _seems_earlier(site, each, step)
            ]
            if writers:
                yield warning(
                    "condition-sees-original",
                    f"{name} is set by {site.describe(writers[0])}, after the route has been chosen",
                    use.name.span(),
                    "test the job's own attributes",
                    label="this sees the job as it arrived",
                    related=((writers[0].span, "it is set here"),),
                )


def _seems_earlier(site: Site, writer: Step, condition: Step) -> bool:
    """Whether the author took the writer to run first.

    One that reworks the job's own value shows otherwise.
    """
    if writer.keyword in ("DEFAULT", "INCLUDE") or (site.is_own(writer) and writer.reads(writer.key)):
        return False
    is_worked_out = writer.keyword == "EVALSET" or bool(writer.uses)
    is_above = writer.route and is_worked_out and writer.span.line < condition.span.line
    return writer.phase == PRE or bool(is_above)


def early_reads(site: Site) -> Iterator[Finding]:
    """Report a statement that reads an attribute or variable before the statement that first sets it."""
    for step in site.steps:
        if step.keyword not in (*SETTERS, "EVALMACRO", "IF") or any(word in step.key for word in _SAVED):
            continue
        for use in step.uses:
            if not step.is_deferred(use) and (writer := _late_writer(site, step, use)):
                is_near = writer.transform is step.transform and writer.path == step.path
                yield warning(
                    "used-before-set",
                    f"{use.name.text} is read before it is set",
                    use.name.span(),
                    f"move this line below line {writer.span.line}"
                    if is_near
                    else f"read it after {site.describe(writer)} has set it",
                    label="no value yet",
                    related=(
                        (writer.span, "it is first set here"),
                        *(() if is_near else site.listing_of(step)),
                    ),
                    fix=moved_below(step.source, writer.source) if is_near and step.keyword != "IF" else None,
                )


def _late_writer(site: Site, step: Step, use: Use) -> Step | None:
    name, flow = use.name.text, site.flow
    if use.key == step.key or flow.earlier_writers(use.key, step):
        return None
    later = flow.later_writers(use.key, step)
    if not later or later[0].reads(use.key) or later[0].reads(step.key) or later[0].pattern:
        return None
    writer = later[0]
    if use.reference is None and (use.macro is None or use.macro.default is not None or use.macro.function):
        return None
    if not use.is_attribute:
        return writer if site.config.raw(name) is None and site.is_own(writer) else None
    if (use.reference and step.value.has_fallback(use.reference)) or name.lower() in site.samples.job_types:
        return None
    tests = (each for each in flow.readers(use.key, step.route) if each.keyword in ("IF", "REQUIREMENTS"))
    is_guarded = any(each.transform is step.transform for each in tests)
    is_near = writer.transform is step.transform
    is_meaningful = step.name.text.lower() in KNOWN
    is_saved = step.value.tree is use.reference and name.lower() in KNOWN and not is_meaningful
    # Jobs often bring the attribute, but here a DEFAULT or the samples show that some don't.
    may_be_absent = is_near and (writer.keyword == "DEFAULT" or (site.samples.has_jobs and is_meaningful))
    if is_guarded or is_saved or (site.is_supplied(name) and not may_be_absent):
        return None
    return writer if is_near or not site.is_own(writer) or not writer.path or site.samples.has_jobs else None


def early_conditions(site: Site) -> Iterator[Finding]:
    """Report a REQUIREMENTS that reads an attribute which only statements that run after it set."""
    for step in site.steps:
        for use in step.uses if step.keyword == "REQUIREMENTS" else ():
            if (
                not use.reference
                or site.is_supplied(use.name.text)
                or site.is_mentioned_elsewhere(use.name.text)
            ):
                continue
            writers = site.flow.writers(use.key, step.route)
            if (
                not writers
                or step.value.has_fallback(use.reference)
                or not all(_sets_afresh(site, each, step) for each in writers)
            ):
                continue
            yield warning(
                "condition-sees-original" if step.phase == CHOICE else "used-before-set",
                f"{use.name.text} is set by {site.describe(writers[0])}, after this condition is tested",
                use.name.span(),
                "test what it is made from",
                label="no value yet, unless the job brings one",
                related=((writers[0].span, "it is set here"), *site.listing_of(step)),
            )


def _sets_afresh(site: Site, writer: Step, condition: Step) -> bool:
    """Whether the writer works the attribute out from others, so that jobs are unlikely to bring it."""
    is_later = precedes(condition, writer) and site.is_own(writer)
    return (
        is_later
        and writer.keyword in ("SET", "EVALSET")
        and (bool(writer.uses) or (site.samples.has_jobs and writer.transform is not condition.transform))
        and not writer.reads(writer.key)
    )


def early_switches(site: Site) -> Iterator[Finding]:
    """Report `if defined x` and `if $(x:false)` where x is set only further down, outside that branch."""
    for step in site.steps:
        for use in step.uses if step.keyword == "IF" else ():
            writers = site.flow.writers(use.key, step.route)
            if use.is_attribute or not writers or site.config.raw(use.name.text) is not None:
                continue
            if all(each.transform is step.transform and _follows_branch(each, step) for each in writers):
                yield warning(
                    "used-before-set",
                    f"{use.name.text} is tested before it is set",
                    use.name.span(),
                    f"move this branch below line {writers[0].span.line}",
                    label="no value yet",
                    related=((writers[0].span, "it is first set here"),),
                )


def _follows_branch(writer: Step, test: Step) -> bool:
    is_within = any(branch and test.subject in branch.arms for branch, _ in writer.path)
    return writer.key != "" and precedes(test, writer) and not is_within


def reads_of_router_attributes(site: Site) -> Iterator[Finding]:
    """Report a transform's read of an attribute that the router keeps undefined while transforms run.

    The router adds RouteName and RoutedFromJobId afterwards, and deletes ClusterId, QDate and others before.
    """
    for step in site.steps if site.routes else ():
        if step.name.text.lower() in POLICIES or any(route.edit_in_place for route in site.routes_of(step)):
            continue
        for use in step.uses:
            name, key = use.name.text, use.key.removeprefix(ATTRIBUTE)
            if not use.is_attribute or (step.is_deferred(use) and step.keyword != "="):
                continue
            if site.flow.earlier_writers(use.key, step) or (
                use.reference and step.value.has_fallback(use.reference)
            ):
                continue
            if key in ("routename", "routedfromjobid"):
                message = f"the router sets {name} after the last transform"
                help = "set an attribute or a variable in each route, and test that"
            elif key in ("clusterid", "procid", "qdate", "globaljobid", "user") and step.phase != CHOICE:
                message = f"the router deletes {name} before the first transform"
                help = "SET can store an expression on the routed job's own, or on RoutedFromJobId"
            else:
                continue
            yield warning("used-before-set", message, use.name.span(), help, label="always undefined here")


def tests_of_the_universe(site: Site) -> Iterator[Finding]:
    """Report a pre- or post-route transform whose REQUIREMENTS asks for a JobUniverse that no route has."""
    universes = {route.universe for route in site.routes}
    for formula in site.formulas if site.routes and not site.flow.writers("my.jobuniverse") else ():
        if (
            formula.keyword != "REQUIREMENTS"
            or (formula.step and formula.step.route)
            or not formula.value.tree
        ):
            continue
        for clause in operands(formula.value.tree, "&&"):
            for subject, op, values, _ in predicates(clause):
                is_test = own_attributes(subject) == ["jobuniverse"] and op in ("==", "=?=")
                if is_test and not universes & {formula.number(each) for each in values}:
                    message = "a transform sees the route's universe, and no route has this one"
                    help = f"the routes have {listing([str(each) for each in sorted(universes)])}"
                    yield warning("implausible-value", message, formula.value.part(clause).span(), help)


def stale_reads(site: Site) -> Iterator[Finding]:
    """Report a post-route transform that reads a resource request before a stock transform computes it."""
    for step in site.steps:
        if (
            step.phase != POST
            or not step.value.evaluates
            or step.name.text.lower() in SIZES
            or _is_saved(step)
        ):
            continue
        for use in step.uses:
            later = [
                each for each in site.flow.later_writers(use.key, step) if not site.is_own(each) and each.key
            ]
            if later and use.key in _SETTLED_LATE:
                yield warning(
                    "used-before-set",
                    f"{use.name.text} is read before {site.describe(later[0])} has worked it out",
                    use.name.span(),
                    f"list {step.transform.name} after {later[0].transform.name}",
                    label="this is still the job's own",
                    related=site.listing_of(step),
                )


def _is_saved(step: Step) -> bool:
    return any(word in step.key for word in (*_SAVED, "asked", "submitted"))


def unevaluated_snapshots(site: Site) -> Iterator[Finding]:
    """Report a SET that seems meant to record the current time or an attribute's old value.

    SET stores the expression, whose value changes later. EVALSET would store the value.
    """
    for step in site.steps:
        tree = step.value.tree
        if step.keyword != "SET" or tree is None:
            continue
        if step.value.source.text.lower() in ("time()", "currenttime"):
            message = f"{step.name.text} stays an expression, and gives the time at which it is read"
        elif (
            type(tree) is Reference
            and _is_saved(step)
            and site.flow.later_writers(attribute(tree.name), step)
        ):
            message = f"{step.name.text} stays a reference, and so follows {tree.name} when that is changed"
        else:
            continue
        fix = replaced(step.keyword_text, "EVALSET")
        yield warning("self-reference", message, step.keyword_text.span(), "use EVALSET", fix=fix)


def late_snapshots(site: Site) -> Iterator[Finding]:
    """Report a statement that saves an attribute's original value after its transform has replaced it."""
    for step in site.steps:
        is_copy = step.keyword == "COPY" or (step.keyword == "EVALSET" and type(step.value.tree) is Reference)
        if not (is_copy and step.uses and (_is_saved(step) or "requested" in step.key)):
            continue
        use = step.uses[0]
        setters = [
            each for each in site.flow.earlier_writers(use.key, step) if each.transform is step.transform
        ]
        is_set_again = any(
            each.transform is step.transform for each in site.flow.later_writers(use.key, step)
        )
        if setters and setters[-1].keyword in ("SET", "EVALSET") and not is_set_again:
            yield warning(
                "used-before-set",
                f"{step.name.text} gets the new value of {use.name.text}, not the job's own",
                use.name.span(),
                f"move this line above line {setters[-1].span.line}",
                related=((setters[-1].span, "it is replaced here"),),
                fix=moved_below(setters[-1].source, step.source) if setters[-1].path == step.path else None,
            )
