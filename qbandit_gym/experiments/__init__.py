"""Play agents on tasks, and compare, store and report their regret."""
