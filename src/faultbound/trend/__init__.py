"""What the verdicts say as a whole: declining health, and faults that recur."""
