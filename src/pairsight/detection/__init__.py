"""From whole photos and clips to boxes, and from boxes to sightings."""
