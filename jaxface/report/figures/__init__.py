"""Drawing, apart from the statistics that it shows."""
