"""The plain types and rules that every layer shares. Nothing here reads a file or a database."""
