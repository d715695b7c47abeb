"""What goes into each report and plot. `faultbound.report` draws it."""
