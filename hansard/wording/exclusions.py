"""What every face says about the exclusions."""


def unmatched_exclusion(entry: str) -> str:
    return f"the exclusion {entry} matches no folder and no known project, so it keeps nothing out yet"
