"""How to call each op. CASES maps its name to a function from a Draw to a Call."""

from drawing import CASES as CASES

from . import arrays as arrays
from . import products as products
from . import submodules as submodules
