"""Turn old-syntax routes and job transforms into transforms that do the same: `shunter convert`.

`conversion` is the entry point. `entries` parses the old ads, with their macros masked by `macros`. `table`
works out which routes HTCondor used and in what order. `body` and `routes` write each one as statements,
using what `stock` knows of a CE's old defaults.
"""
