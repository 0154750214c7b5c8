"""The ClassAd language: values, syntax, evaluation, printing and ad files."""
