"""Plain data in, figures and pages out. Only `figures` and the `charts` import Matplotlib."""
