"""One module for each kind of chart. Each function draws plain data on a figure that it is given."""
