"""Read the workflows of a repository, and write the one that heals its charms."""
