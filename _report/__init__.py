"""The result of healing a check, `report.json`, the output folder, and the pages about results."""
