"""All that XLA is told: its options, the threads that call it, and the sizes that it sees."""

from jaxnet.backend.blocks import BLOCK_VALUES as BLOCK_VALUES
from jaxnet.backend.blocks import block_rows as block_rows
from jaxnet.backend.blocks import bucket as bucket
from jaxnet.backend.blocks import on_padded as on_padded
from jaxnet.backend.blocks import slices as slices
from jaxnet.backend.blocks import take as take
from jaxnet.backend.options import Compiled as Compiled
from jaxnet.backend.options import check_process as check_process
from jaxnet.backend.options import exact as exact
from jaxnet.backend.options import float_type as float_type
from jaxnet.backend.threads import in_threads as in_threads
from jaxnet.backend.threads import with_settings as with_settings
