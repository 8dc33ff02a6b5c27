"""`cefi_auto`: each member sends class means, and each origin learns whom to trust."""
