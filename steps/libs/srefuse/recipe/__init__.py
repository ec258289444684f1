"""What the steps share: configuration, artifacts and jobs."""
