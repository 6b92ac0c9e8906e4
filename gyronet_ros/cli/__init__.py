"""The `gyronet` command."""
