"""`faultbound watch`: transports fill an inbox, a feed makes rows of it, and a judge writes their verdicts."""
