"""From users' data to batches: `Inputs` and a `Task` check it, and a `Dataset` holds the rows."""

from jaxnet.data.choices import Choices as Choices
from jaxnet.data.classes import Classes as Classes
from jaxnet.data.dataset import Batches as Batches
from jaxnet.data.dataset import Dataset as Dataset
from jaxnet.data.dataset import Rows as Rows
from jaxnet.data.dataset import read as read
from jaxnet.data.each import task_of as task_of
from jaxnet.data.images import Images as Images
from jaxnet.data.inputs import Inputs as Inputs
from jaxnet.data.inputs import Scaling as Scaling
from jaxnet.data.inputs import Standard as Standard
from jaxnet.data.labels import Label as Label
from jaxnet.data.multilabel import LabelColumns as LabelColumns
from jaxnet.data.multilabel import Labels as Labels
from jaxnet.data.numbers import Numbers as Numbers
from jaxnet.data.prepare import new_inputs as new_inputs
from jaxnet.data.ranking import Curve as Curve
from jaxnet.data.sequences import Sequences as Sequences
from jaxnet.data.task import Scores as Scores
from jaxnet.data.task import Task as Task
from jaxnet.data.values import Values as Values
