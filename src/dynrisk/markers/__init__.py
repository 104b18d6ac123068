"""The markers' families and paths, and their mixed model, on which the joint and landmark models stand."""
