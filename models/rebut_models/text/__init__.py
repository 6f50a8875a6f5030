"""Reddit text: Markdown, sentences, tokens and stop words."""
