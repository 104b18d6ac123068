"""Information gain and the planning of visits."""
