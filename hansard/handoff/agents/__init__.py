"""A module for each agent whose own format a handoff can write. Its WRITER spells turns that are already clean."""
