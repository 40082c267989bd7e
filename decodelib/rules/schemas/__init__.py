"""From a JSON Schema as a student writes it to a plain one, with closed objects, for the engine."""
