"""The mind palace: a graph of interactions, zones and rooms."""
