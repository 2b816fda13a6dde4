"""What makes a project the same one on every machine.

`repositories` compares clones, `links` keeps in the store which folders a machine has mapped to its own, and `known`
answers from both. Whatever removes data or keeps it out goes by recorded paths instead, and never by identity.
"""
