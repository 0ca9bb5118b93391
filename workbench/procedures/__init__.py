"""What a batch is for: to measure, compare, test, calibrate, blame or gate."""
