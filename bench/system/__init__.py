"""Disk, git, imports and the terminal. It knows nothing of machine learning."""
