"""The code systems that mner knows: their names, their URIs and what they are for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mner.patterns import lazy_pattern
from mner.records import Kind

LOCAL = "local"

FINDINGS = frozenset({Kind.DISEASE, Kind.SYMPTOM})
INTERVENTIONS = frozenset({Kind.PROCEDURE, Kind.IMAGING, Kind.TEST})
MEDICINES = frozenset({Kind.DRUG, Kind.ALLERGEN})
MEASUREMENTS = frozenset({Kind.TEST, Kind.IMAGING})

# The share of a table's codes that must have a system's shape.
_MOST = 0.8
_SAMPLE = 500


@dataclass(frozen=True, slots=True)
class System:
    """A code system.

    Attributes:
        kinds: The kinds of mention that it is for. With none, it is for all.
        spellings: A pattern for its names, in lower case and without punctuation.
        shape: A pattern for its codes, if they differ from every other system's.
    """

    name: str
    uri: str
    kinds: frozenset[Kind]
    spellings: str
    shape: str = ""


_SID = "http://hl7.org/fhir/sid/"
_OBO = "http://purl.obolibrary.org/obo/"
MORPHOLOGY_CODE = lazy_pattern(r"M?[89]\d{3,5}/\d")
_SYSTEMS = (
    System(
        "ICD-10",
        f"{_SID}icd-10",
        FINDINGS,
        "icd10(?:cn)?",
        rf"[A-Z]\d\d(?:(?:\.[\dxX]|xx)[\w.+*†/ -]*|[+*†])?|{MORPHOLOGY_CODE.pattern}",
    ),
    System("ICD-10-CM", f"{_SID}icd-10-cm", FINDINGS, "icd10cm"),
    System("ICD-10-PCS", "http://www.cms.gov/Medicare/Coding/ICD10", INTERVENTIONS, "icd10pcs"),
    System("ICD-11", "http://id.who.int/icd/release/11/mms", FINDINGS, "icd11(?:mms)?"),
    System("ICD-9-CM", f"{_SID}icd-9-cm", FINDINGS, "icd9(?:cm)?"),
    System(
        "ICD-9-CM-3", f"{_SID}icd-9-cm", INTERVENTIONS, "icd9(?:cm3|proc)", r"\d\d\.\d[\dxA-Z]*"
    ),
    System("SNOMED CT", "http://snomed.info/sct", frozenset(), "snomed(?:ct)?(?:us)?|sct"),
    System("LOINC", "http://loinc.org", MEASUREMENTS, "loinc"),
    System("CPT", "http://www.ama-assn.org/go/cpt", INTERVENTIONS, "cpt4?"),
    System("RxNorm", "http://www.nlm.nih.gov/research/umls/rxnorm", MEDICINES, "rxnorm"),
    System("NDC", f"{_SID}ndc", MEDICINES, "ndc"),
    System("ATC", "http://www.whocc.no/atc", MEDICINES, "atc", r"[A-Z]\d\d[A-Z]{2}\d\d"),
    System("DrugBank", "https://www.drugbank.ca", MEDICINES, "drugbank", r"DB\d{5}"),
    # The drug codes (本位码) of China's National Medical Products Administration.
    System("NMPA", "", MEDICINES, "nmpa", r"869\d{11}"),
    System("MeSH", "https://www.nlm.nih.gov/mesh", frozenset(), "mesh|msh"),
    System("HP", "http://human-phenotype-ontology.org", FINDINGS, "hpo?", r"HP:\d+"),
    System("SYMP", f"{_OBO}symp.owl", FINDINGS, "symp", r"SYMP:\d+"),
    System("DOID", f"{_OBO}doid.owl", FINDINGS, "doid", r"DOID:\d+"),
    System("MONDO", f"{_OBO}mondo.owl", FINDINGS, "mondo", r"MONDO:\d+"),
    System("CHEBI", f"{_OBO}chebi.owl", MEDICINES, "chebi", r"CHEBI:\d+"),
    System("UBERON", f"{_OBO}uberon.owl", frozenset({Kind.ANATOMY}), "uberon", r"UBERON:\d+"),
    System("NCBITaxon", f"{_OBO}ncbitaxon.owl", frozenset({Kind.ORGANISM}), "ncbitaxon"),
)
_URI = lazy_pattern(r"(?:https?://|urn:)\S+")


def find_system(name: str) -> System | None:
    """Returns the system with this name or URI, however the name is spelt."""
    plain = re.sub(r"[\W_]", "", name.lower())
    return next(
        (
            each
            for each in _SYSTEMS
            if re.fullmatch(each.spellings, plain) or name == each.uri != ""
        ),
        None,
    )


def recognise_system(codes: Sequence[str]) -> System | None:
    """Returns the system whose shape most of the codes have."""
    sample = codes[:: len(codes) // _SAMPLE + 1]
    for system in _SYSTEMS:
        fitting = sum(re.fullmatch(system.shape, code) is not None for code in sample)
        if fitting > _MOST * len(sample):
            return system
    return None


def system_uri(name: str) -> str | None:
    """Returns the URI by which FHIR knows a code's system, or `None` if it has none."""
    if _URI.fullmatch(name):
        return name
    system = find_system(name)
    return (system.uri or None) if system else None
