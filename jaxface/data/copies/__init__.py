"""Finding images that show the same photograph."""
