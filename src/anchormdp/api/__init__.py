"""The public verbs. They check their keywords, and hand the work to planning or to learning."""
