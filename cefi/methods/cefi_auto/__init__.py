"""`cefi_auto`: each site's class means, screened, and hedged with the origin's own model."""
