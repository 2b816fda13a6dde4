"""Search by meaning, which is an optional extra. Start at `service.py`.

Only `model.py` and `vectors.py` import the extra's libraries, and hooks import nothing from here.
"""
