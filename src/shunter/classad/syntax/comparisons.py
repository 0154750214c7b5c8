"""The comparison operators of ClassAds, and how they relate."""

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
IDENTITIES = ("=?=", "=!=")
# The operator that says the same with its operands swapped.
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
# The operator that asks the same, and is never undefined.
IDENTITY_FOR = {"==": "=?=", "!=": "=!="}
