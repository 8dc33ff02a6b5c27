"""Methods that pool the members' scores of the shared set, and learn the pooled answer."""
