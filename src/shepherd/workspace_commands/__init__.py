"""What a user runs in a workspace: single commands, a shell and the repo's services."""
