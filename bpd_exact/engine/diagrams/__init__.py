"""Decision diagrams, the form in which most methods offer the policies of a bin."""
