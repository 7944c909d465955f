"""Per-test results, from the formats that test runners write."""
