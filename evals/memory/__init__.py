"""Measures recall from memory. See README.md."""
