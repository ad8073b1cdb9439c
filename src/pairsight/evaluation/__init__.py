"""What tasks share in scoring: intervals, results and figures."""
