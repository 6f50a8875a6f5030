"""What the DAGs' tasks do. It needs the `airflow` extra, and loads no Beam, spaCy or torch."""
