"""What the nonoverlap transformers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import as_count
from sparsewise.estimators.nonoverlap.base import NonoverlapModel


class ComponentsModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NonoverlapModel):
    """A model whose responses are components. `SelectFromModel` finds them in `coef_`."""

    n_components: int | None

    @property
    def components_(self) -> np.ndarray:
        """(components, columns)."""
        check_is_fitted(self)
        return self.coef_

    @property
    def _n_features_out(self) -> int:
        return len(self.coef_)

    def _count(self, default: int) -> int:
        return default if self.n_components is None else as_count(self.n_components, "n_components")

    def _repeated(self) -> Any:
        return clone(self).set_params(n_components=len(self.coef_))
