"""The scoring of revisions that can no longer be trained. It is frozen: stored limits belong to it."""
