"""ChangeMyView pairs: from raw rows to the datasets `cmv` and `cmv_all`."""
