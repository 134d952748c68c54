"""Facts: what the agent knows about its user, as lines of Markdown that a person can edit.

A model judges what a statement means and answers with `operations`. The code here only checks and applies
them. It never compares words to decide whether two facts agree.
"""
