"""What is predicted, one task a file."""

# Each is a module of this package, with a function `task(graph, recipe)`.
TASKS = ["classify"]
