"""What each agent needs after a move, as the FIXES of the module that is named after its source.

While a restore is planned, each stored path, file and row passes through them (see `restore.fixes`). A fork that needs
just what its original does has no module here: its declaration says `restored_like`.
"""
