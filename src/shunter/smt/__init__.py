"""Symbolic execution of a configuration, and the search for a job with Z3.

Theory of operation
-------------------
A question about all jobs becomes a formula over one unknown job, whose attributes are each absent or a
literal of any type (`inputs`). Z3 then finds a job that satisfies the formula, or shows that none does.

A symbolic value is a *guarded union*: a few cases, each a term of one type with the condition under which
it applies (`values`). Operators and functions work case by case (`operators`, `functions`), and wherever
all operands are constants the real engine computes the result. Statements run under a guard and their
effects are merged into the unions (`transforms`), so the formula grows with the configuration's size and
not with its number of paths.

Two invariants make the answers trustworthy:

1. **The encoding over-approximates.** What is not modelled exactly is an uninterpreted function of all that
   it may depend on (`opaque`). Every real run is therefore a model of the formula, so "no model" is a proof.
   Equal computations share one function, so they are equal on both sides of a comparison.
2. **A model is only a candidate.** It counts once the real engine has routed the job and agrees. Otherwise
   the engine's results become lemmas about the uninterpreted functions, and the search goes on (`solver`).

Only `backend` imports Z3. A formula that simplifies to false never reaches it.
"""
