"""Which markers add to the first, by cross-validated scores."""
