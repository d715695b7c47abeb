"""Methods turn steps of signals into a score and a blame. `registry` lists them, and `method` says how."""
