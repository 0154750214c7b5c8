"""Why a job does or does not start on a pool's slots or on its schedd: `shunter match`.

Start at `matcher`. It asks `verdict` which slots take the job, `conflicts` and `wording` why the others do
not, `suggestions` what would help, and `copies` how many copies would fit. All of them work on the results of
`clause_results`, which evaluates each clause over all the `slots` at once. `claiming` models what a startd
does after the match.
"""
