"""granite-docling's own layout, from scripted answers."""

from stand_ins.engine import Reply
from stand_ins.pages import coded_image, data_url, sentence, text_image
from tests.rig import Rig, codes

PAGE = data_url(text_image([sentence(line, 6) for line in range(9)]))
DOCTAGS = (
    "<doctag><page_header><loc_0><loc_0><loc_500><loc_10>Running</page_header>"
    "<section_header_level_1><loc_0><loc_10><loc_500><loc_50>1.5 < 2</section_header_level_1>"
    "<unordered_list><list_item><loc_0><loc_50><loc_500><loc_99>an <item></list_item></unordered_list>"
    "<otsl><loc_0><loc_99><loc_500><loc_300><ched>A & B<lcel><nl><fcel>1<fcel>2<nl><ucel><ecel><nl>"
    "<caption><loc_0><loc_300><loc_500><loc_320>Table 1</caption></otsl>"
    "<picture><loc_0><loc_320><loc_500><loc_400><logo></picture>stray words"
    "<otsl><loc_0><loc_400><loc_500><loc_500></otsl></doctag>"
)


def test_doctags_become_regions_and_a_table_left_empty_is_read_again():
    with Rig(model_name="ibm-granite/granite-docling-258M", check_ink=False) as rig:
        rig.answers(DOCTAGS, "<otsl><loc_0><loc_0><loc_500><loc_500><fcel>found<nl></otsl>")
        result = rig.parse(PAGE)
        assert [question.prompt for question in rig.engine.questions] == [
            "Convert this page to docling.",
            "Convert table to OTSL.",
        ]
        rig.answers(Reply("<doctag><text><loc_0><loc_0><loc_500><loc_500>cut of", "length"))
        cut = rig.parse(data_url(coded_image(1)))
    table = '<table><tr><th colspan="2">A &amp; B</th></tr><tr><td rowspan="2">1</td><td>2</td></tr>'
    table += "<tr><td></td></tr></table>"
    expected = [
        "Running",
        "## 1.5 < 2",
        "- an \\<item>",
        table,
        "Table 1",
        "stray words",
        "<table><tr><td>found</td></tr></table>",
    ]
    assert result["markdown"].split("\n\n") == expected
    assert result["layout_json"][0][0]["content"] == "Running"
    assert result["layout_json"][0][3]["bbox_2d"] == [0, 198, 1000, 600]
    assert cut["markdown"] == "cut of"
    assert [each["status"] for each in cut["layout_json"][0]] == ["truncated"]
    assert codes(cut) == ["region_truncated"]
