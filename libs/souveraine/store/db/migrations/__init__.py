"""Alembic's migrations. `scripts/new-migration` writes a new one."""
