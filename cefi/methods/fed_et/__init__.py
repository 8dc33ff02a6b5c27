"""Fed-ET (arXiv 2204.12703), and the rounds that every federated learner shares."""
