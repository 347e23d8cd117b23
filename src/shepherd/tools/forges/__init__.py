"""The one door to GitHub and Gitea."""
