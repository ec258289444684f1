"""Stage 0: check a corpus and install it as clean data directories. It rests on `files` alone."""
