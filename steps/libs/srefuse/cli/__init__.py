"""The `srefuse` command, one module for each subcommand."""
