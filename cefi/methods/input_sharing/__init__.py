"""The paper's reference without privacy: every device sees the query."""
