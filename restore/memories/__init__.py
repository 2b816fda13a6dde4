"""Bringing together the machines' copies of a memory or an instruction file.

`ancestry` finds what two versions have in common, `text_merge` merges their texts, and `reconcile` decides between
all of them. `plan` applies that to the file that is here, which `own` describes.
"""
