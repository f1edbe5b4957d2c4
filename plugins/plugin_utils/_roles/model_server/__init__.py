"""A model server in a container."""
