"""All wording: the summary, the JSON, the methods paragraph and the page."""
