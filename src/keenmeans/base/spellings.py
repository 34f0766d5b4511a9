"""How people pad a cell, and say that it is missing. Files, models and queries all go by these."""

BLANKS = " \t\r\n\u00a0\u202f\u2009"
# In any letter case, these mark a gap in a column of any kind.
GAP_WORDS = (
    "", "na", "n/a", "n.a.", "n.a", "n.d.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)",
    "missing", "\\n", "?", ":", ".", "..", "...", "…", "*", "**", "***", "****", "-", "--", "---",
    "–", "—",
)  # fmt: skip
# Among numbers and times, so do words that could be a category's levels.
MISSING_WORDS = *GAP_WORDS, "none", "nil", "nat"
TRUTHS = {"false": "0", "true": "1"}
