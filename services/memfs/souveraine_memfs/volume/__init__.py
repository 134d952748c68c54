"""All the repositories of one shard: their folders, write locks, backup snapshots and repacking."""
