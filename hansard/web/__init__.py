"""The app: the archive in a browser.

`server` listens, `guard` admits a request, and `routes` hands it as a `Visit` to its module in `pages`. A page asks
`memory.archive` through the shared `state`, and `rendering` fills its template.
"""
