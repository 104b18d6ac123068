"""The joint model of a marker and competing events."""
