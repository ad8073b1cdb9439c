"""From features to shortlists, scores and answers. It knows only arrays."""
