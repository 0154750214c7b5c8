"""Run a job's translate hook for a command, which unlike the daemon can simply wait for it."""

from functools import lru_cache

from shunter.classad.ad import AdView
from shunter.routing.hooks.process import HookRun, run_hook
from shunter.routing.hooks.protocol import translate_input, translated_ad
from shunter.routing.hooks.settings import Hook
from shunter.routing.route import Route
from shunter.transform.run import Run, Skipped


def translate(hook: Hook, route: Route, job: AdView, run: Run) -> None:
    """Run a translate hook on the job, and edit the run's ad to match what it prints. Raises HookError."""
    result = _run(hook, translate_input(route, job))
    if result.unusable:
        run.skipped.append(Skipped(hook.span, f"hook {hook.name} was not run: {hook.path} {result.unusable}"))
    run.ad.apply(job.edits_to(translated_ad(hook, result, job)))


# A report may route a job again to trace it, and must then get the same ad.
@lru_cache(maxsize=8)
def _run(hook: Hook, text: str) -> HookRun:
    return run_hook(hook.path, text, hook.timeout)
