"""What a rule is, the library's own rules, and how a text keeps its rules to itself."""
