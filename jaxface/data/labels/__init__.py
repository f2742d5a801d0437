"""What a table's columns mean: names, people, roles in a split, and targets."""
