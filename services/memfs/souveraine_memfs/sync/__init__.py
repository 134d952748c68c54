"""Commits that enter or leave a memory: clones, pushes, remotes and bundles."""
