"""Training on a cluster. A bounded sample goes through the usual stages, and the fit alone reads all the rows."""
