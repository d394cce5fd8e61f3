from ._convert import from_eset as from_eset
from ._convert import from_summarized_experiment as from_summarized_experiment
from ._convert import to_anndata as to_anndata
from ._convert import to_eset as to_eset
from ._convert import to_summarized_experiment as to_summarized_experiment
from ._converter import converter as converter
from ._converter import load_ipython_extension as load_ipython_extension
