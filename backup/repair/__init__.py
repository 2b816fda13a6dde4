"""Finding damage before a restore does, and repairing it.

`damage` keeps what is known, and is light enough for every backup. `run` repairs the store, from `live` files and from
remotes. `checks` reads a slice of the store and of each remote in every scheduled run.
"""
