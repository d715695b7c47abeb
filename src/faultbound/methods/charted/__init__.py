"""The default for equations that leave part of their logs unexplained: their test, with control charts beside it."""
