"""What every stage stands on: errors, array types, compiling, safe writing, progress."""
