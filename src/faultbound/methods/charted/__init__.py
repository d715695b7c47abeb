"""The default for imperfect equations with logs: their test, charts on their residuals, and the history default."""
