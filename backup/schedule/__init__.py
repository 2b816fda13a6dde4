"""Backups that run by themselves.

`manage` records a `job` with its `environment`, and installs it in systemd, launchd, Task Scheduler or cron. Or the
`watcher` asks for a run when a `watched` folder changes. Requests wait in `run_queue`, so that one runs at a time and
none is lost. Outcomes go to `log`, and repeated failures to `alarm`.
"""
