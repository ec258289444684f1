"""The report's main files, under exp/."""

RESULTS, PAGE, SUMMARY = "results.tsv", "report.html", "report/summary.txt"
