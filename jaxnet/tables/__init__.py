"""Tables as people have them: reading them, and turning their columns into a net's inputs."""

from jaxnet.tables.encoding import Encoding
from jaxnet.tables.fitting import fit
from jaxnet.tables.reading import chunks, read
from jaxnet.tables.wording import reasons

__all__ = ["Encoding", "chunks", "fit", "read", "reasons"]
