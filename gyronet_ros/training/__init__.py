"""From recordings to a stored model part: hold out, compare, keep what wins."""
