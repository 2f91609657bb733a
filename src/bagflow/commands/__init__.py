"""The work behind the `bagflow` commands."""
