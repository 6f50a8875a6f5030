"""One self-contained HTML page about a release. `page.py` is the way in."""
