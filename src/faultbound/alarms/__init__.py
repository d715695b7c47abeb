"""From scores to alarms: the limit that keeps the promise, each row's verdict, and events."""
