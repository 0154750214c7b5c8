"""How large a configuration, transform or submit file may grow. Sizes count characters."""

MAX_LINE_SIZE = 1 << 20
MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 10_000
MAX_IF_DEPTH = 63

# These hold for one expansion.
MAX_VALUE_SIZE = 4 << 20
MAX_MACRO_DEPTH = 100
MAX_MACRO_STEPS = 100_000
