"""The experiments behind docs/results.md. Each trains what it needs, and resumes."""
