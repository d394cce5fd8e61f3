"""Files of one sample each: counts from HTSeq, DEXSeq, STAR or featureCounts; estimates from salmon, kallisto, RSEM."""

from .join import read_counts
from .layout import STRANDS, is_count_file, is_htseq_table, read_htseq_table

__all__ = ["STRANDS", "is_count_file", "is_htseq_table", "read_counts", "read_htseq_table"]
