"""The default for healthy history: learn how the signals move together in time, and watch it in four ways."""
