"""api.yaml: the public functions and layers that a pack composes from its operators."""
