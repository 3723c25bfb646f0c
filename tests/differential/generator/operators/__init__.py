"""The steps that add operators to a graph, by family."""
