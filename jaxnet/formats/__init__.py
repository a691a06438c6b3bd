"""Files: jaxnet's own, and other libraries'."""
