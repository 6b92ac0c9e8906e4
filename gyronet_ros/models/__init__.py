"""Stored models: cards, storage, migrations, and the choice of model and back end."""
