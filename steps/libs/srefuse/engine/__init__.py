"""Configuration, the plan, artifacts and their fingerprints, jobs and the lock."""
