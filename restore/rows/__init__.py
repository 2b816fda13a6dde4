"""Stored rows into agents' databases. `id_collisions` gives each conversation its id here, `merge` finds the rows
that differ, and `writer` writes them through `sql`. `databases` runs that for one database, which `schema` can make."""
