"""What each kind of page holds, in its order."""
