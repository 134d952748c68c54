"""The database itself: engines, the core tables, paging and migrations."""
