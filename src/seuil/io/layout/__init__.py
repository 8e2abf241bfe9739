"""What delimited text and sheets share: telling a table's rows from its titles, header, totals and notes."""
