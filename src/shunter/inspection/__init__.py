"""Look at a running router's jobs, for `shunter status` and `shunter why`. Nothing here writes.

`installation` opens a CE or an embedded queue. On a CE all is read with HTCondor's and Slurm's own tools, so
it works under either router and for any user who may run `condor_q`. Shunter's daemon records why each job
waits; HTCondor's router does not, so `waits` works that out with the daemon's own admission code.
"""
