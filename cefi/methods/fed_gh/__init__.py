"""A last layer that is trained on the devices' class means."""
