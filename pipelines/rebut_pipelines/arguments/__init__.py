"""The counter-argument generator and a store: training it, Table 3, and answering new statements."""
