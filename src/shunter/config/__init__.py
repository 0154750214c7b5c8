"""HTCondor's configuration language: files, macros and conditions, with source positions."""
