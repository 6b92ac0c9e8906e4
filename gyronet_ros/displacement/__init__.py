"""The streaming NET1 and NET2: learned displacements, after TLIO and RLIO."""
