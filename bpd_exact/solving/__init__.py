"""Values of policies, and best and worst policies, on the numbered form of a model."""
