"""How models differ (their dialects), how that is learnt, and how a request is fitted to it."""
