"""Speaker verification and score fusion."""
