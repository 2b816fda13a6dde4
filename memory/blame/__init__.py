"""Which conversations wrote a file, a line or a commit: from the index, and from the project's git history.

`target.py` works out what was asked about, and `answer.py` is where to start.
"""
