"""Files and frames to a table: headers, dates and cells."""
