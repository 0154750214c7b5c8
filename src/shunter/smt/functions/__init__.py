"""ClassAd's functions on symbolic values. Each topic registers its models; the rest are uninterpreted."""

from shunter.smt.functions import membership, numeric, text, users  # noqa: F401
