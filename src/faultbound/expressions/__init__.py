"""Users' formulas: parsed against a list of allowed operations, never run as Python."""
