"""R's serialization format."""
