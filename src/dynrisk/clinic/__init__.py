"""From a saved model to a clinic list, as a file or in a browser."""
