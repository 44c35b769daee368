"""Every picture and page. Plain data goes in, so any part may draw."""
