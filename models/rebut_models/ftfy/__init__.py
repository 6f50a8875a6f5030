"""From a parent and its FTFY reply to an aligned pair (Hidey and McKeown 2019, section 3)."""
