"""The command line: its arguments, its models and its output."""
