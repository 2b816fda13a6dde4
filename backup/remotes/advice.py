"""The next step after a failed transfer. It names a cause only if git's or rclone's own words show that cause."""

import re

from backup.errors import disk_advice
from backup.remotes.locations import Location

# The first that matches decides. Hosts' refusals come first, since git may add that the connection was then closed.
_CAUSES = (
    (
        r"GitLab: .*force push code to a protected branch",
        "GitLab protects this branch, so its history cannot be replaced. Turn on `Allowed to force push` for it, in "
        "the project's Settings > Repository, under Branch rules or Protected branches.",
    ),
    (
        r"GitLab: .*protected branch",
        "GitLab protects this branch. Unprotect it in the project's Settings > Repository, under Branch rules or "
        "Protected branches.",
    ),
    (
        r"protected branch|branch \S+ is protected",
        "The host protects this branch. Allow force pushes and deletions for it, in the repository's settings.",
    ),
    (
        r"denying non-fast-forward",
        "The repository lets no history be replaced. Run `git config receive.denyNonFastForwards false` in it.",
    ),
    (
        r"denying ref deletion",
        "The repository lets no branch be deleted. Run `git config receive.denyDeletes false` in it.",
    ),
    (
        r"^remote: .*(size limit|(over|exceed\w*) .*(limit|quota)|exceeds maximum allowed size)",
        "The host's size limit is reached. Raise it, or use a folder or rclone for this remote.",
    ),
    (r"hook declined", "A rule of the host refused the push. Change that rule, or use another repository."),
    (r"Host key verification failed", "ssh does not trust this host's key. Check it, and connect once with ssh."),
    (
        r"Permission denied \(|Authentication failed|could not read (Username|Password)|Access ?denied"
        r"|Permission to \S+ denied|returned error: 40[13]|InvalidAccessKeyId|SignatureDoesNotMatch",
        "It did not let this machine in. Check the login, which must work without asking anything.",
    ),
    (
        r"Repository not found|does not appear to be a git repository|project .* could not be found",
        "It shows no such repository. Check the location, and that this login may use it.",
    ),
    (r"didn't find section in config file", "rclone has no remote of that name. `rclone config` makes one."),
    (r"unknown flag", "Install rclone 1.60 or newer."),
    (
        r"Could not resolve host|unable to look up|no such host|Connection (refused|timed out|reset)|Failed to connect"
        r"|Network is unreachable|No route to host|Operation (timed out|too slow)|i/o timeout",
        "It could not be reached. Check the network and the address.",
    ),
)
_WAY_TO_LOOK = {
    "git": "`git ls-remote LOCATION` tries it without Hansard.",
    "rclone": "`rclone lsf REMOTE:PATH` tries it without Hansard.",
    "folder": "",
}


def advice_for(location: Location, output: str) -> str:
    shown = (advice for pattern, advice in _CAUSES if re.search(pattern, output, re.I | re.M))
    return next(shown, None) or disk_advice(output) or _WAY_TO_LOOK[location.kind]
