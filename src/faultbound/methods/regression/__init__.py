"""The default for healthy history: control charts on what each signal's regression on the others leaves over."""
