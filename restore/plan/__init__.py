"""`planner` runs these steps: `selection` chooses the snapshots, `entries` places their items on this machine,
`selection` filters the entries, and `tasks` decides what to do with each. `report` lists the tasks' outcomes."""
