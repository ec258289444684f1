"""Results tables, plots and the report page."""
