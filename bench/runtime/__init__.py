"""PyTorch's process state: the device, the seeds and the clock."""
