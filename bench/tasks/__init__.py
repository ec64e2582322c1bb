"""What is to be forgotten, and from which data and model."""
