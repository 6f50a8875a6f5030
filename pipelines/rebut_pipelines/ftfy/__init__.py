"""FTFY pairs: the join, the annotate stage and the choice of what is released."""
