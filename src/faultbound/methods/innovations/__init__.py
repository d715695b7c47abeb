"""The default for equations: test whether any plant within the tolerances explains the recent innovations."""
