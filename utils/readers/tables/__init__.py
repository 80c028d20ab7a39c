"""Edge and node tables."""
