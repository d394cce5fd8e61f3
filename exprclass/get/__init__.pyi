from ._formula import formula as formula
from ._markers import markers as markers
from ._performance import confusion as confusion
from ._performance import performance as performance
from ._result import history as history
from ._result import model as model
from ._result import result as result
from ._xarray import to_xarray as to_xarray
