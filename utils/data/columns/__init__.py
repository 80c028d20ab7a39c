"""From named columns, wherever they come from, to the arrays of a graph."""
