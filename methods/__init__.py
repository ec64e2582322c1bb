"""The built-in methods, one to a file. They use only the public API, as a plugin would."""
