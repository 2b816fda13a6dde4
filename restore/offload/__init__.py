"""Removing old conversations' files from the agents, to give the disk back.

`plan` chooses, from what `on_disk` finds. `read_back` compares each file with the store and a remote. `remove` marks
the files in a snapshot, and only then deletes them. No step writes to an agent's database.
"""
