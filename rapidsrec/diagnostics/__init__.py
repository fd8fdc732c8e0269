"""Known answers that a device and an engine must give, for `doctor` and for a GPU's first job."""
