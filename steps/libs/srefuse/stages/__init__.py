"""What each stage does. The scripts in steps/ call these modules."""
