"""Documents that a user gives the belief engine."""
