"""The extractor: from outcomes to evidence."""
