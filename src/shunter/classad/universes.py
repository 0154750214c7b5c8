"""HTCondor's universe numbers."""

VANILLA = 5
GRID = 9

UNIVERSES = {
    "standard": 1,
    "pipe": 2,
    "linda": 3,
    "pvm": 4,
    "vanilla": VANILLA,
    "pvmd": 6,
    "scheduler": 7,
    "mpi": 8,
    "grid": GRID,
    "java": 10,
    "parallel": 11,
    "local": 12,
    "vm": 13,
}
