"""The only code that knows a host: its protocol, and its limits on results and streams."""
