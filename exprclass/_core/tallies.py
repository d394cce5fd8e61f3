"""The names of the rows in a count table that are no genes."""

import re

SUMMARY = re.compile(
    r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|_(ambiguous\w*|empty|lowaqual|notaligned)"
    r"|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique|(?i:(grand )?totals?|sum)"
)
"""The rows in which HTSeq, STAR and DEXSeq count the reads without a gene, and a spreadsheet's sums."""
