"""From mentions to facts: sections, assertion, attributes and codes, as functions of text."""
