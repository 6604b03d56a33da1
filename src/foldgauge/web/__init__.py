"""The web page and its JSON API, which call the same functions as the command line."""
