"""Documents: their kinds, their paths in a repository, and how their lines are shown. Pure."""
