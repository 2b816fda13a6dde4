"""A file's bytes stream through `content`, and `json_fields` changes the paths in them. `decide` compares the result
with the file that is here, and returns a `FileTask`."""
