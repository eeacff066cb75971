"""Users' classes: how a reference names one, and how it is imported, hashed and built from a scenario's keys."""

from waimai.policies.plugins.building import PolicyFactory, build, checked_keys, declared_settings, first_line, keys_of
from waimai.policies.plugins.importing import (
    ENTRY_POINT_GROUP,
    find_class,
    find_entry_point,
    find_policy_class,
    is_from_file,
    refuse_while_loading,
)
from waimai.policies.plugins.references import anchor, names_class, split_file
from waimai.policies.plugins.sources import source_files, source_hash

__all__ = [
    "ENTRY_POINT_GROUP",
    "PolicyFactory",
    "anchor",
    "build",
    "checked_keys",
    "declared_settings",
    "find_class",
    "find_entry_point",
    "find_policy_class",
    "first_line",
    "is_from_file",
    "keys_of",
    "names_class",
    "refuse_while_loading",
    "source_files",
    "source_hash",
    "split_file",
]
