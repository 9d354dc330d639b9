"""From annotated documents to a trained and scored model."""
