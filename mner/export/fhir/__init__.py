"""Writes FHIR R4. `bundles.py` makes the layout, and `resources.py` chooses each resource."""
