"""Search for the settings with which a method does best in the gate, on the validation split."""
