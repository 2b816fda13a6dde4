"""Continue resumes a session wherever it is started. Its editor extensions show those in `sessions.json`."""

from restore.fixes import Fields, Fixes

FIXES = Fixes(
    fields=(Fields("sessions/*.json", ("workspaceDirectory",), document=True),), markers=("sessions/sessions.json",)
)
