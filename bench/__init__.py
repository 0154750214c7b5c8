"""Benchmarks. Each prints a Markdown table, with HTCondor measured in the same run."""
