"""Where results go: the CI context, the forges, and the reports."""
