"""Build, train, load and save classifiers."""
