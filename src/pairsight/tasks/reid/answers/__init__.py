"""The methods behind `identify`, `group` and `review`, on arrays alone."""
