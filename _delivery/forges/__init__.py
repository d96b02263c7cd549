"""The REST APIs of GitHub and Gitea."""
