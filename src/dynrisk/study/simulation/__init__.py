"""The simulation study of Ferrer, Putter and Proust-Lima (2017)."""
