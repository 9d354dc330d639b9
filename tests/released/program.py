"""A user's program, which uses all the public Python of the first release.

    python program.py ADDRESS SECURE_ADDRESS FOLDER

Both servers have loaded the term table and the cues in FOLDER, which also holds the secure one's
certificates and token. Exact facts are checked on the program's own spans, so that they do not
depend on a model's weights.
"""

import asyncio
import dataclasses
import pickle
import sys
from pathlib import Path

import grpc

import mner
from mner import (
    AnnotationError,
    Assertion,
    AsyncClient,
    Attribute,
    Certainty,
    Client,
    Code,
    Cue,
    Entity,
    ErrorCode,
    Experiencer,
    Extractor,
    MnerError,
    ModelInfo,
    OffsetUnit,
    Options,
    Record,
    RecordError,
    Result,
    ServerError,
    Temporality,
    Tls,
)
from mner.v1 import extraction_pb2, extraction_pb2_grpc

PLAIN_TEXT = "予阿莫西林口服。"
NOTE = Record(
    "r1",
    "诊断：查毋肺炎。予阿莫西林0.5g口服。",
    "p1",
    [Entity(5, 7, "肺炎", "disease"), Entity(9, 13, "阿莫西林", "drug", 0.5)],
)
BAD = Record("bad", "\ud800")


def catch(error_type, function, *arguments):
    try:
        function(*arguments)
    except error_type as error:
        return error
    raise AssertionError(f"{error_type.__name__} was not raised")


def check_same(by_position, by_keyword):
    """Checks that two values are equal, and can be hashed, pickled and copied but not changed."""
    assert by_position == by_keyword
    assert hash(by_position) == hash(by_keyword)
    assert pickle.loads(pickle.dumps(by_position)) == dataclasses.replace(by_keyword)
    first_field = dataclasses.fields(by_position)[0].name
    catch(dataclasses.FrozenInstanceError, setattr, by_position, first_field, None)


def use_enums():
    assert Certainty.PRESENT == "present"
    assert Certainty.ABSENT == "absent"
    assert Certainty.POSSIBLE == "possible"
    assert Certainty("hypothetical") is Certainty.HYPOTHETICAL
    assert f"{Experiencer.PATIENT} {Experiencer.OTHER}" == "patient other"
    assert f"{Temporality.CURRENT} {Temporality.PAST}" == "current past"
    assert (
        f"{OffsetUnit.CODE_POINT} {OffsetUnit.UTF16} {OffsetUnit.UTF8}" == "code_point utf16 utf8"
    )
    assert ErrorCode.INVALID_RECORD == "INVALID_RECORD"
    assert ErrorCode.RECORD_TOO_LARGE == "RECORD_TOO_LARGE"
    assert ErrorCode.INVALID_OPTIONS == "INVALID_OPTIONS"
    assert ErrorCode.UNKNOWN_MODEL == "UNKNOWN_MODEL"
    assert ErrorCode.RESULT_TOO_LARGE == "RESULT_TOO_LARGE"
    assert ErrorCode.INTERNAL == "INTERNAL"


def use_the_parts_of_an_entity():
    cue = Cue(0, 2)
    check_same(cue, Cue(start=0, end=2))
    assert (cue.start, cue.end) == (0, 2)

    said = Assertion("absent", "other", "past", (cue,))
    check_same(
        said, Assertion(certainty="absent", experiencer="other", temporality="past", cues=(cue,))
    )
    assert (said.certainty, said.experiencer, said.temporality) == ("absent", "other", "past")
    assert said.cues == (cue,)
    assert Assertion() == Assertion("present", "patient", "current", ())

    dose = Attribute("dose", 4, 7, "<5g", 5.0, "<", 1.0, 9.0, "g")
    check_same(
        dose,
        Attribute(
            kind="dose",
            start=4,
            end=7,
            text="<5g",
            value=5,
            comparator="<",
            low=1,
            high=9,
            unit="g",
        ),
    )
    assert (dose.kind, dose.start, dose.end, dose.text) == ("dose", 4, 7, "<5g")
    assert (dose.value, dose.comparator, dose.low, dose.high, dose.unit) == (5, "<", 1, 9, "g")

    code = Code("ATC", "X1", "name", 0.9)
    check_same(code, Code(system="ATC", code="X1", display="name", score=0.9))
    assert (code.system, code.code, code.display, code.score) == ("ATC", "X1", "name", 0.9)

    entity = Entity(2, 4, "ab", "drug", 0.5, "plan", said, (dose,), (code,))
    check_same(
        entity,
        Entity(
            start=2,
            end=4,
            text="ab",
            label="drug",
            score=0.5,
            section="plan",
            assertion=said,
            attributes=(dose,),
            codes=(code,),
        ),
    )
    assert (entity.start, entity.end, entity.text, entity.label) == (2, 4, "ab", "drug")
    assert (entity.score, entity.section, entity.assertion) == (0.5, "plan", said)
    assert (entity.attributes, entity.codes) == ((dose,), (code,))


def use_records_and_results():
    entities = (Entity(0, 1, "a", "drug"),)
    record = Record("r1", "ab", "p1", entities)
    check_same(record, Record(id="r1", text="ab", patient_id="p1", entities=entities))
    assert (record.id, record.text, record.patient_id) == ("r1", "ab", "p1")
    assert record.entities == entities

    error = RecordError(ErrorCode.INTERNAL, "why")
    check_same(error, RecordError(code=ErrorCode.INTERNAL, message="why"))
    assert (error.code, error.message) == ("INTERNAL", "why")

    result = Result("r1", "m", entities, error, "v")
    check_same(
        result, Result(id="r1", model="m", entities=entities, error=error, model_version="v")
    )
    assert (result.id, result.model, result.model_version) == ("r1", "m", "v")
    assert (result.entities, result.error) == (entities, error)
    assert catch(AnnotationError, result.raise_for_error).code == "INTERNAL"
    assert Result("r1").raise_for_error() is None

    info = ModelInfo("m", ("drug",), "v")
    check_same(info, ModelInfo(name="m", labels=("drug",), version="v"))
    assert (info.name, info.labels, info.version) == ("m", ("drug",), "v")

    options = Options()
    assert (options.model, options.offset_unit, options.min_score) == ("", "code_point", 0)
    assert (options.skip_sections, options.skip_assertion) == (False, False)
    assert (options.skip_attributes, options.skip_codes) == (False, False)
    check_same(options, Options(model="", offset_unit=OffsetUnit.CODE_POINT, min_score=0))

    for failure in (AnnotationError("CODE", "why"), AnnotationError(code="CODE", message="why")):
        assert (failure.code, failure.message, str(failure)) == ("CODE", "why", "CODE: why")
    assert issubclass(AnnotationError, MnerError)
    assert issubclass(ServerError, MnerError)


def check_note(result):
    """Checks the result of `NOTE` with the default options."""
    disease, drug = result.entities
    assert result == Result("r1", "", (disease, drug))
    absent = Assertion(Certainty.ABSENT, cues=(Cue(3, 5),))
    code = Code("ICD-10", "J18.9", "肺炎", 1.0)
    assert disease == Entity(5, 7, "肺炎", "disease", 1.0, "diagnosis", absent, (), (code,))
    assert (drug.score, drug.assertion) == (0.5, Assertion())
    assert Attribute("dose", 13, 17, "0.5g", 0.5, unit="g") in drug.attributes


def use_annotator(annotator):
    """Uses the methods that `Extractor` and `Client` share."""
    models = annotator.list_models()
    assert [each.name for each in models] == ["zh-clinical", "en-clinical"]
    assert {"disease", "symptom", "drug"} <= set(models[0].labels)

    found = annotator.annotate(PLAIN_TEXT)
    assert (found.id, found.model, found.model_version) == ("0", "zh-clinical", models[0].version)
    assert ("阿莫西林", "drug") in [(each.text, each.label) for each in found.entities]
    assert annotator.annotate("She takes ibuprofen.").model == "en-clinical"
    assert annotator.annotate(PLAIN_TEXT, Options(model="en-clinical")).model == "en-clinical"
    check_note(annotator.annotate(text_or_record=NOTE, options=None))

    bare = Options(skip_sections=True, skip_assertion=True, skip_attributes=True, skip_codes=True)
    assert annotator.annotate(NOTE, bare).entities == tuple(NOTE.entities)
    assert len(annotator.annotate(NOTE, Options(min_score=0.6)).entities) == 1
    for unit, start, end in [(OffsetUnit.UTF16, 2, 4), (OffsetUnit.UTF8, 4, 10)]:
        record = Record("", "😷肺炎", entities=[Entity(start, end, "", "disease")])
        assert annotator.annotate(record, Options(offset_unit=unit)).entities[0].text == "肺炎"

    too_long = Record("long", " " * 1_000_001)
    note, *others = annotator.annotate_stream(iter([NOTE, BAD, too_long, ""]), Options())
    check_note(note)
    assert [(each.id, each.error and each.error.code) for each in others] == [
        ("bad", ErrorCode.INVALID_RECORD),
        ("long", ErrorCode.RECORD_TOO_LARGE),
        ("3", None),
    ]
    results = annotator.annotate_stream(records=["", ""], options=Options(model="absent"))
    assert next(results).error.code == ErrorCode.UNKNOWN_MODEL
    results.close()
    error = catch(AnnotationError, annotator.annotate, "", Options(min_score=2))
    assert error.code == ErrorCode.INVALID_OPTIONS


def use_extractor(folder):
    terms, cues = folder / "terms.csv", str(folder / "cues.toml")
    extractor = Extractor.load(
        "zh-clinical", "en-clinical", device="cpu", terms=terms, cues=cues, encoding="gb18030"
    )
    assert isinstance(extractor, Extractor)
    use_annotator(extractor)
    assert Extractor.load().list_models() == extractor.list_models()
    assert Extractor.load(name_or_dir="en-clinical").list_models() == extractor.list_models()[1:]
    catch(MnerError, Extractor.load, folder / "absent")


def use_client(address, secure_address, tls, token):
    with Client(address) as client:
        use_annotator(client)
    catch(ServerError, client.list_models)

    client = Client(target=secure_address, tls=tls, token=token, reconnect_seconds=30)
    check_note(client.annotate(NOTE))
    client.close()
    with Client(secure_address, tls=tls, token="wrong") as client:
        catch(ServerError, client.annotate, NOTE)


async def use_async_client(address, secure_address, tls, token):
    async def records():
        yield NOTE
        yield BAD

    async with AsyncClient(address) as client:
        assert (await client.list_models())[0].name == "zh-clinical"
        check_note(await client.annotate(NOTE, Options()))
        note, bad = [each async for each in client.annotate_stream(records(), Options())]
        check_note(note)
        assert bad.error.code == ErrorCode.INVALID_RECORD

    client = AsyncClient(target=secure_address, tls=tls, token=token, reconnect_seconds=30)
    check_note(await client.annotate(text_or_record=NOTE, options=None))
    results = client.annotate_stream(records=[NOTE, NOTE], options=None)
    check_note(await anext(results))
    await results.aclose()
    await client.close()


def use_stubs(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = extraction_pb2_grpc.ExtractionServiceStub(channel)
        record = extraction_pb2.Record(id="r1", text=PLAIN_TEXT)
        assert (
            stub.ListModels(extraction_pb2.ListModelsRequest()).server_version == mner.__version__
        )
        one = stub.Annotate(extraction_pb2.AnnotateRequest(record=record))
        (streamed,) = stub.AnnotateStream(
            iter([extraction_pb2.AnnotateStreamRequest(record=record)])
        )
        assert one.result.entities
        assert one.result == streamed.result


def main(address, secure_address, folder):
    folder = Path(folder)
    tls = Tls(ca=folder / "ca.pem", cert=str(folder / "cert.pem"), key=folder / "key.pem")
    check_same(tls, Tls(ca=tls.ca, cert=tls.cert, key=tls.key))
    token = (folder / "token").read_text().strip()
    use_enums()
    use_the_parts_of_an_entity()
    use_records_and_results()
    use_client(address, secure_address, tls, token)
    asyncio.run(use_async_client(address, secure_address, tls, token))
    use_stubs(address)
    use_extractor(folder)
    print("finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
