"""All that metrics need from the rows: sums that add up over blocks of rows or ranges of scores."""
