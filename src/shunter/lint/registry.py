"""Every rule of `check`, in the order in which they run.

A rule is a function from a `Site` to findings. To add one, list it here and give it a page in pages.toml.
"""

from collections.abc import Callable, Iterable
from typing import Any

from shunter.diagnostics import Finding
from shunter.lint.rules import (
    branches,
    destinations,
    lists,
    loading,
    names,
    old_syntax,
    overwrites,
    policy,
    requests,
    settings,
    shadowing,
    timing,
    tokens,
    values,
)
from shunter.lint.rules.expressions import conditions, maps, precedence, quantities, quoting, strings, types
from shunter.lint.rules.samples import coverage, failures, intent, missed_jobs
from shunter.lint.schedd import ScheddSite
from shunter.lint.site import Search, Site

Rule = Callable[[Site], Iterable[Finding]]

# The rules for any statement or expression, which are run on the schedd's part of the configuration too.
_ON_NAMES: tuple[Rule, ...] = (
    names.unread_attributes,
    names.unread_variables,
    strings.unexpanded_macros,
    values.pasted_values,
    values.spoilt_by_macros,
    values.statement_values,
    values.bad_conditions,
    timing.renamed_attributes,
    timing.frozen_policies,
)
_ON_EXPRESSIONS: tuple[Rule, ...] = (
    overwrites.dead_writes,
    overwrites.replaced_conditions,
    overwrites.harmful_moves,
    timing.self_references,
    timing.conditions_on_results,
    quoting.single_quotes,
    names.unset_attributes,
    names.unset_variables,
    quoting.bare_words,
    quoting.unquoted_name_lists,
    timing.early_reads,
    timing.early_conditions,
    timing.early_switches,
    conditions.undefined_comparisons,
    types.bad_calls,
    precedence.numeric_conditions,
    precedence.misleading_precedence,
    types.type_mismatches,
    strings.bad_patterns,
    strings.malformed_strings,
    maps.unknown_maps,
    conditions.targets_without_slot,
    conditions.attributes_of_the_other_ad,
    values.pasted_expressions,
    quantities.implausible_values,
    quantities.mixed_units,
    quantities.reversed_bounds,
    quantities.tests_against_their_names,
    conditions.impossible_strings,
    conditions.reversed_choices,
    policy.unconditional_policies,
    policy.untested_states,
    shadowing.constant_conditions,
    policy.backward_policies,
    timing.unevaluated_snapshots,
    timing.late_snapshots,
    intent.blanket_requests,
    branches.misread_branches,
    branches.lines_fixed_at_load,
    coverage.undefined_guards,
)
# These say why no route is listed, if none is.
LIST_RULES: tuple[Rule, ...] = (loading.loader_findings, old_syntax.old_settings, lists.disagreements)
# Causes come before what may be their effects: on one line, the first finding hides most later ones.
RULES: tuple[Rule, ...] = (
    *LIST_RULES,
    lists.stock_list_replaced,
    lists.defined_twice,
    lists.stock_names_reused,
    names.attribute_as_setting,
    values.route_settings,
    *_ON_NAMES,
    requests.slots_on_grid_routes,
    tokens.unsendable_tokens,
    tokens.bad_tokens,
    *_ON_EXPRESSIONS,
    timing.reads_of_router_attributes,
    timing.tests_of_the_universe,
    timing.stale_reads,
    quantities.disproportionate_limits,
    conditions.router_differences,
    missed_jobs.case_only_misses,
    missed_jobs.proxy_only_conditions,
    coverage.near_miss_values,
    coverage.undefined_misses,
    intent.presence_tests,
    intent.copied_values,
    intent.incomplete_accounting,
    intent.contrary_platforms,
    requests.fractional_requests,
    requests.lost_cores,
    requests.lost_memory,
    requests.overridden_requests,
    requests.requests_for_another_system,
    requests.batch_requests_for_pools,
    shadowing.shadowed_routes,
    destinations.missing_destinations,
    destinations.missing_logins,
    destinations.missing_target_universes,
    destinations.discarded_requirements,
    destinations.reversed_gpu_tests,
    failures.limits_exceeded,
    failures.unknown_values,
)
SCHEDD_RULES: tuple[Callable[[ScheddSite], Iterable[Finding]], ...] = (
    loading.loader_findings,
    policy.unparsable_settings,
    policy.replaced_removal,
    policy.narrowed_policies,
    policy.limits_on_optional_requests,
    timing.router_names_in_schedd,
    *_ON_NAMES,
    *_ON_EXPRESSIONS,
    coverage.near_miss_values,
)
SETTING_RULES: tuple[Rule, ...] = (
    settings.named_settings,
    settings.setting_values,
    settings.misspelt_macros,
    settings.second_schedd,
    settings.router_switches,
    settings.backup_files,
    settings.keyword_without_hooks,
    settings.hooks_not_run,
    settings.misspelt_switches,
    settings.appends_by_release,
)
# These report what goes wrong for a sample job. They give way to any finding that may be the cause.
SYMPTOM_RULES: tuple[Rule, ...] = (
    failures.sample_failures,
    failures.unusable_results,
    intent.overridden_requests,
    intent.endless_edits,
    policy.policies_that_fire_at_once,
    policy.rejected_jobs,
    intent.routes_listed_too_late,
    coverage.unused_routes,
    intent.lost_environments,
    intent.unwanted_round_robin,
    coverage.unrouted_jobs,
)
# What the rules ask of the sample jobs.
SEARCHES: tuple[Search[Any], ...] = (
    missed_jobs.case_sensitive_tests,
    missed_jobs.routes_closed_to_tokens,
    coverage.matching_routes,
    coverage.undefined_conditions,
    intent.declined_requests,
    intent.cut_requests,
    intent.scattered_jobs,
    intent.repeated_edits,
    intent.diverted_jobs,
    intent.undefined_concatenations,
    requests.lossy_routes,
    requests.routes_losing_memory,
    destinations.whole_node_routes,
    destinations.gpu_routes,
    failures.failing_lines,
    failures.bad_results,
    policy.instant_policies,
    policy.rejecting_lines,
)
