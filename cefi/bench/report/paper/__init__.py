"""The comparison with the CE-FI paper: its numbers beside ours, and its statements checked."""
