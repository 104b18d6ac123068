"""Text to designs."""
