"""From articles to passages: section 4.1 of Hua, Hu and Wang (2019)."""
