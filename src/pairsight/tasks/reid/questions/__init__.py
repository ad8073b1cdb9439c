"""`compare`, `search`, `identify`, `group` and `review`: their inputs, tables and pages."""
