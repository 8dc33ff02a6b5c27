"""Turns results folders into pages, tables and figures.

`views`, `paper` and `choosing` compute tables of numbers and draw figures. `pages` puts them in
order, `render` formats them, and `build` writes the files.
"""
