"""What Shepherd knows of each agent CLI."""
