"""What is known of libraries and venues. The knowledge is Turtle, under `ontologies/models`."""

from graphlens.source.models.catalog import Models
from graphlens.source.models.loading import load_models
from graphlens.source.models.types import EFFECTS, Condition, Failure, Kind, Operation, Shape, Subject

__all__ = ["EFFECTS", "Condition", "Failure", "Kind", "Models", "Operation", "Shape", "Subject", "load_models"]
