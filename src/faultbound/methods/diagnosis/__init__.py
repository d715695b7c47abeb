"""The default for labelled history: trees that know the labelled faults, beside a watch for all others."""
