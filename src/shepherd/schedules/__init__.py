"""Schedules, which add a backlog task by a cron expression."""
