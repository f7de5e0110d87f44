"""Worked examples. Run one from the top folder, as `python -m examples.filtered_search`."""
