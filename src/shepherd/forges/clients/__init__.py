"""The HTTP clients of GitHub and Gitea, and pushes to their remotes."""
