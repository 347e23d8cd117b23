"""What agents and Shepherd ask the user, and the answers."""
