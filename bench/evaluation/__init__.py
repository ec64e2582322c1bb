"""Run a method on a task, and measure the result as a scorecard with no checks."""
