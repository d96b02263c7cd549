"""The result of healing a check, `report.json`, and the pages that are made from it."""
