"""What becomes of a row: the words of the column `status`, and the codes by which an export chooses among them."""

STATUSES = ("decided", "review", "unreadable")
DECIDED, REVIEW, UNREADABLE = range(len(STATUSES))
