"""Text in, judgement or text out. Nothing here knows of Beam or the store."""
