"""Play what a study's folder lacks, here or on a cluster."""
