"""A scikit-learn classifier for partial labels. It needs the extra ``itvcore[sklearn]``."""

from itvcore._sklearn.classifier import PartialLabelClassifier

__all__ = ["PartialLabelClassifier"]
