"""Turn raw Reddit dumps into versioned argument corpora. What is exported here is the public interface."""

from rebut.corpus import annotate, build, extract, fetch, release, remove, train_contrast
from rebut.datasets import load, manifest, status, stream
from rebut.evidence import index, search
from rebut.retrieval import retrieve
from rebut_schemas.errors import (
    DumpError,
    InputError,
    JobError,
    RebutError,
    ResourceError,
    SettingsError,
    StoreError,
)
from rebut_schemas.manifests import Release
from rebut_schemas.settings import Settings, load_settings

__all__ = [
    "DumpError",
    "InputError",
    "JobError",
    "RebutError",
    "Release",
    "ResourceError",
    "Settings",
    "SettingsError",
    "StoreError",
    "annotate",
    "build",
    "extract",
    "fetch",
    "index",
    "load",
    "load_settings",
    "manifest",
    "release",
    "remove",
    "retrieve",
    "search",
    "status",
    "stream",
    "train_contrast",
]
