"""The counter-argument generator: sections 5, 6.3 and 6.4 of Hua, Hu and Wang (2019)."""
