"""The engines' values as words. The command line, the app and the MCP server share these, and nothing here prints."""
