import io
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

from mner import ErrorCode, Record
from mner.inputs.documents import pdf
from tests.inputs.conftest import refusal


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def picture():
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "PNG")
    file.seek(0)
    return file


def test_word_keeps_its_tables_in_order(read):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "住院号：0012"
    document.add_heading("入院记录")
    document.add_paragraph("主诉：咳嗽\n3天")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 2)).text = "化验"
    table.cell(1, 0).text = "WBC"
    value = table.cell(1, 1).paragraphs[0]
    value.add_run("12×10")
    value.add_run("9").font.superscript = True
    value.add_run("/L")
    document.add_paragraph("诊断：肺炎")
    text = "住院号：0012\n入院记录\n主诉：咳嗽\n3天\n化验\nWBC\t12×10⁹/L\n诊断：肺炎"
    assert read("a.docx", saved(document)) == [Record("a.docx", text)]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<w:ins><w:r><w:t>无</w:t></w:r></w:ins>", "无"),
        ("<w:del><w:r><w:delText>无</w:delText></w:r></w:del>", ""),
        ("<w:r><w:rPr><w:vanish/></w:rPr><w:t>无</w:t></w:r>", ""),
        ("<w:r><w:rPr><w:strike/></w:rPr><w:t>无</w:t></w:r>", ""),
        ('<w:r><w:rPr><w:strike w:val="0"/></w:rPr><w:t>无</w:t></w:r>', "无"),
        ("<w:sdt><w:sdtContent><w:r><w:t>无</w:t></w:r></w:sdtContent></w:sdt>", "无"),
        ("<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:r><w:t>填写</w:t></w:r></w:sdt>", ""),
        ('<w:r><w:instrText>INCLUDETEXT "a.txt"</w:instrText></w:r>', ""),
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>', "μg"),
        ('<w:r><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>5m</w:t></w:r>', "5μ"),
        ('<w:r><w:sym w:font="Wingdings 2" w:char="00A3"/></w:r>', "☐"),
        ('<w:r><w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox></w:r>', "☑"),
    ],
)
def test_word_is_read_as_it_is_printed(read, markup, text):
    document = docx.Document()
    paragraph = parse_xml(f"<w:p {nsdecls('w')}>{markup}<w:r><w:t>发热</w:t></w:r></w:p>")
    document.element.body.insert(0, paragraph)
    assert read("a.docx", saved(document))[0].text == f"{text}发热"


def test_a_word_file_that_is_only_a_picture_is_a_scan(read):
    (document := docx.Document()).add_picture(picture())
    assert "is a scan" in refusal(read("a.docx", saved(document)))


def make_pdf(*pages, **options):
    """A page is its lines, or `None` for a scan."""
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    canvas = Canvas(file := io.BytesIO(), pagesize=(400, 400), **options)
    for lines in pages:
        canvas.setFont("STSong-Light", 12)
        if lines is None:
            canvas.drawImage(ImageReader(picture()), 0, 0, 400, 400)
        for number, line in enumerate(lines or ["扫描"]):
            canvas.drawString(20, 380 - 20 * number, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def test_a_pdf_is_its_pages_in_order_whatever_its_name(read, caplog):
    content = make_pdf(["主诉：咳嗽3天。", "Denies fever."], None, ["诊断：肺炎"])
    assert read("a.txt", content) == [
        Record("a.txt", "主诉：咳嗽3天。\nDenies fever.\n扫描\n诊断：肺炎")
    ]
    assert "a.txt, page 2: pages that are scans are not read" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: make_pdf(None, None), "is a scan"),
        (lambda: make_pdf(["机密"], encrypt="key"), "is an encrypted PDF"),
        (lambda: b"%PDF-1.4\nsecret", "is damaged"),
    ],
)
def test_a_pdf_without_text_is_refused_by_name(read, content, cause):
    assert cause in refusal(read("a.pdf", content()))


def test_a_pdf_that_ends_its_reader_costs_only_itself(read):
    pdf._start_process().kill()
    assert "over the limit of 1,000 MB" in refusal(read("a.pdf", make_pdf(["咳嗽"])))
    assert read("a.pdf", make_pdf(["咳嗽"])) == [Record("a.pdf", "咳嗽")]


PAGE = """<!DOCTYPE html><html><head><title>病历</title><style>p {}</style>{meta}</head>
<body><script>var 肺癌</script><!-- 肺癌 --><h1>入院记录</h1>
<p>Denies
   <b>fever</b> &amp; cough.<br>WBC 12×10<sup>9</sup>/L<span style="display: none">肺癌</span>
<ul><li>咳嗽<li><p>头痛</p></ul><del>肺癌</del><input type=checkbox>哮喘
<table><tr> <td><p>钾</p></td> <td>3.1</td></tr></table><pre>甲
 乙</pre></body></html><p>签名"""
SHOWN = (
    "入院记录\nDenies fever & cough.\nWBC 12×10⁹/L\n• 咳嗽\n• 头痛\n☐哮喘\n钾\t3.1\n甲\n 乙\n签名"
)


@pytest.mark.parametrize("name", ["a.html", "a.txt", "a.doc"])
@pytest.mark.parametrize(
    ("meta", "saved_as", "named"),
    [("", "utf-8", "utf-8"), ("", "gbk", "gbk"), ('<meta charset="GB2312">', "gbk", "utf-8")],
)
def test_a_page_is_read_as_it_is_shown(read, name, meta, saved_as, named):
    content = PAGE.replace("{meta}", meta).encode(saved_as)
    assert read(name, content, named) == [Record(name, SHOWN)]


def test_spanning_cells_of_a_page_are_merged_cells(read):
    table = (
        "<table><tr><th colspan=3>病历<tr><th>patient_id<th>id<th>text"
        "<tr><td rowspan=2>p<td>1<td>a<tr><td>2<td>b</table>"
    )
    assert read("a.html", table) == [Record("1", "a", "p"), Record("2", "b", "p")]


CDA = """<ClinicalDocument xmlns="urn:hl7-org:v3"><title>Summary</title>
<effectiveTime value="20240305140700+0800"/>
<recordTarget><patientRole><id root="1.2" extension="0012"/>
  <patient><name><given>Ada</given><family>Quill</family></name></patient>
</patientRole></recordTarget>
<component><structuredBody>
<component><section><title>Family History</title>
  <text><paragraph>Mother had
    <content>asthma</content><content revised="delete"> and gout</content>.</paragraph></text>
  <entry><observation><value displayName="Asthma"/></observation></entry>
  <component><section><title>Father</title><text>Well.</text></section></component>
</section></component>
<component><section><code displayName="主诉"/><text/>
  <entry><observation><code displayName="症状"/><value>咳嗽3天</value></observation></entry>
  <entry><observation><code displayName="过敏史"/><value value="false"/></observation></entry>
  <entry><observation negationInd="true"><value displayName="肺癌"/></observation></entry>
</section></component>
</structuredBody></component></ClinicalDocument>"""


def test_cda_gives_its_sections_its_patient_and_its_date(read):
    text = "Family History:\nMother had asthma.\nFather:\nWell.\n主诉：\n症状：咳嗽3天"
    date = "2024-03-05T14:07:00+08:00"
    assert read("a.xml", CDA) == [Record("a.xml", text, "0012", date=date)]
    assert read("a.cda", CDA, other_columns=True)[0].metadata == {"name": "Ada Quill"}
    assert [each.id for each in read("a.xml", f"<all>{CDA * 2}</all>")] == ["a.xml:1", "a.xml:2"]


def test_cda_with_an_attached_body_is_refused(read):
    body = '<nonXMLBody><text representation="B64">JVBERg==</text></nonXMLBody>'
    content = f"<ClinicalDocument><component>{body}</component></ClinicalDocument>"
    assert "attached file" in refusal(read("a.xml", content))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("<a><r><id>1</id><text>甲</text></r><r><id>2</id><text>乙</text></r></a>", {}),
        ('<a><n>2</n><b><r id="1" text="甲"/><r id="2" text="乙"/></b></a>', {}),
        ('<a><note id="1">甲</note><note id="2">乙</note></a>', {"text_columns": ("note",)}),
        ('<a><r id="1"><text><p>甲</p></text></r><r id="2"><b><text>乙</text></b></r></a>', {}),
        ('<a><r id="1"><field name="text">甲</field></r><r id="2" text="乙"/></a>', {}),
    ],
)
def test_xml_gives_a_record_for_each_row(read, content, options):
    assert read("a.xml", content, **options) == [Record("1", "甲"), Record("2", "乙")]


def test_a_row_of_xml_takes_its_patient_from_around_it(read):
    notes = '<note id="1" text="甲"/><note id="2" text="乙"/><note id="3"/>'
    first, second, third = read("a.xml", f"<a><mrn>p</mrn>{notes}</a>", patient_column="mrn")
    assert [first, second] == [Record("1", "甲", "p"), Record("2", "乙", "p")]
    assert 'there is no "text"' in third.error.message


def test_other_xml_is_its_fields_under_their_names(read, caplog):
    note = "<病历><主诉>咳嗽<b>3</b>天</主诉><病史><家族史>哮喘</家族史></病史></病历>"
    text = "主诉：\n咳嗽3天\n病史：\n家族史：哮喘"
    assert read("a.xml", note) == [Record("a.xml", text)]
    assert not caplog.text
    assert read("a.xml", f"<a>{note * 2}</a>") == [Record("a.xml:1", text), Record("a.xml:2", text)]
    read("a.xml", f"<a><count>2</count>{note * 2}</a>")
    assert "<病历> repeats" in caplog.text


def test_no_document_opens_another_file(read):
    Path("other.txt").write_text("secret")
    Path("other.dtd").write_text('<!ENTITY e "secret">')
    include = '<include xmlns="http://www.w3.org/2001/XInclude" href="other.txt" parse="text"/>'
    for content in (
        '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>',
        '<!DOCTYPE a SYSTEM "other.dtd"><a>&e;</a>',
    ):
        assert "entities of its own" in refusal(read("a.xml", content))
    assert read("a.xml", f"<a>ok{include}</a>")[0].text == "ok"
    assert read("a.html", '<p>ok<iframe src="other.txt"></iframe>')[0].text == "ok"


@pytest.mark.parametrize("name", ["a.xml", "a.html"])
def test_nesting_is_read_to_its_limit_and_refused_past_it(read, name):
    assert read(name, "<i>" * 250 + "ok" + "</i>" * 250)[0].text.endswith("ok")
    assert "256 levels" in refusal(read(name, "<div>" * 300 + "ok" + "</div>" * 300))


def test_a_document_over_a_limit_is_refused_and_not_cut(read):
    assert read("a.html", "<p>" + "a" * 1_000_001)[0].error.code == ErrorCode.RECORD_TOO_LARGE
    assert "4,000,000 tags" in refusal(read("a.xml", "<a>" + "<b/>" * 4_000_000 + "</a>"))


def test_broken_xml_names_its_line_and_quotes_nothing(read):
    assert refusal(read("a.xml", "<a>\n<secret></a>")) == "a.xml is not well-formed XML at line 2"


TAGS = "r id text field section title entry value name code table tr td li sup Row Cell Data"
ATTRIBUTES = 'id="1" text="" name="text" unit="g" rowspan="3" s:Index="3" s:MergeDown="2"'
ELEMENTS = st.recursive(
    st.sampled_from(["", "text", "id", " \n "]),
    lambda inside: st.builds(
        lambda tag, attribute, children: f"<{tag} {attribute}>{''.join(children)}</{tag}>",
        st.sampled_from(TAGS.split()),
        st.sampled_from(["", *ATTRIBUTES.split()]),
        st.lists(inside, max_size=4),
    ),
    max_leaves=20,
)


@given(ELEMENTS, st.sampled_from(["a", "ClinicalDocument", "Workbook"]))
def test_no_tree_raises(read, elements, root):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    inside = f"<Worksheet><section><table>{elements}</table></section></Worksheet>"
    content = f'<{root} xmlns="{space}" xmlns:s="{space}">{elements}{inside}</{root}>'
    for name in ("a.xml", "a.html"):
        for options in ({}, {"text_columns": ("text", "name"), "patient_column": "id"}):
            assert not any("\0" in each.text for each in read(name, content, **options))


SIDE_BY_SIDE = [["家族史", "出院诊断"], ["胃癌", "冠心病"], ["", "肺炎"], ["过敏史", "青霉素"]]
UNDER_THEIR_HEADINGS = "家族史：胃癌\n出院诊断：冠心病\n出院诊断：肺炎\n过敏史\t青霉素"


def test_sections_side_by_side_each_keep_their_heading(read):
    document = docx.Document()
    for row, texts in zip(document.add_table(4, 2).rows, SIDE_BY_SIDE, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    assert read("a.docx", saved(document))[0].text == UNDER_THEIR_HEADINGS
    head, *body = (f"<tr><td>{left}<td>{right}</tr>" for left, right in SIDE_BY_SIDE)
    page = f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
    assert read("a.html", page)[0].text == UNDER_THEIR_HEADINGS


@pytest.mark.parametrize("code", ["", "zz", "D800", "110000"])
def test_a_symbol_with_a_wrong_code_spoils_only_itself(read, code):
    document = docx.Document()
    run = document.add_paragraph().add_run("咳嗽")
    run._r.append(parse_xml(f'<w:sym {nsdecls("w")} w:font="Symbol" w:char="{code}"/>'))
    assert read("a.docx", saved(document))[0].text == "咳嗽\ufffd"


def cda_of(*sections):
    body = "".join(f"<component><section>{each}</section></component>" for each in sections)
    patient = '<recordTarget><patientRole><id extension="7"/></patientRole></recordTarget>'
    return f"<ClinicalDocument>{patient}<component>{body}</component></ClinicalDocument>"


def test_a_cda_section_with_no_title_is_not_more_of_the_one_above(read):
    (record,) = read("a.xml", cda_of("<title>家族史</title><text>胃癌</text>", "<text>咳嗽</text>"))
    assert record.text == "家族史：\n胃癌\n其余记录：\n咳嗽"


def test_cda_entries_give_plain_numbers_and_operations_that_were_done(read):
    entries = [
        '<observation><code displayName="脉率"/><value value="80"/></observation>',
        '<observation><code displayName="pH"/><value value="7.4" unit="1"/></observation>',
        '<observation><code displayName="血糖"/><value unit="g" nullFlavor="UNK"/></observation>',
        '<observation moodCode="RSK"><value displayName="脑梗死"/></observation>',
        '<procedure moodCode="EVN"><code displayName="阑尾切除术"/></procedure>',
        '<procedure moodCode="INT"><code displayName="胆囊切除术"/></procedure>',
    ]
    (record,) = read("a.xml", cda_of("".join(f"<entry>{each}</entry>" for each in entries)))
    assert record.text == "脉率：80\npH: 7.4\n阑尾切除术"


def test_cda_that_is_refused_keeps_its_patient(read):
    (record,) = read("a.xml", cda_of(f"<text>{'a' * 1_000_001}</text>"))
    assert (record.error.code, record.patient_id) == (ErrorCode.RECORD_TOO_LARGE, "7")
