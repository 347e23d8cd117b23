"""Sessions and their life cycle: start, resume, archive and restore."""
