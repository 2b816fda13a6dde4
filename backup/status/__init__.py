"""Whether the user's history is safe.

Each backup notes its outcome in `last_run`. `health` judges those notes, `inventory` reads what the store holds and
what the agents have lost, and `overview` gathers these for `status` and the app.
"""
