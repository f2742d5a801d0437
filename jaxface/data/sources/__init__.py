"""Folders, archives, tables and arrays → faces. `readings` decides how a folder is read."""
