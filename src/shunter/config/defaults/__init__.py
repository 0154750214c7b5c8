"""What HTCondor knows before any file is read: defaults, facts about the host, and `use` templates."""
