"""Four learners under a logistic regression (Wang and Liu, 2021)."""
