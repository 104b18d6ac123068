"""Bytes to tables, tables to text, and saved models."""
