"""From a recorded path to one here. `projects` builds a `mapping` for each machine, with `clones` to find the
repositories that moved. `destinations` then chooses each item's root, and refuses unsafe paths."""
