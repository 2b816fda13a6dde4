"""Conversations as documents. `hansard.web.documents` adds HTML, which it makes from the app's templates."""
