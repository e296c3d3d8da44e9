"""The site: inbox, knowledge and health."""
