"""Speed of jaxnet beside its peers. See docs/speed.md."""
