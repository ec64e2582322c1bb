"""From options to jobs, and from jobs to judged results."""
