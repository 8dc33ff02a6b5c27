"""Fed-ET without its diversity term."""
