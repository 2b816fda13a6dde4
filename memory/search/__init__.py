"""What a search offers beyond the exact matches of `memory/index/search.py`: ids, best matches, and meaning.

`run.py` says in which order.
"""
