"""Compiled array numerics. Nothing here knows of tables or formulas."""
