import pytest

from bernstein.errors import InputError
from bernstein.extras.measure.evaluation.outcomes import MAX_MODELS, Outcome, RecordedTask, read_outcomes

HEADER = "task,class,model,solved,cost_usd\n"
PLAIN = HEADER + "t,café,big,1,1234.5\nt,café,small,0,0.25\n"
EXPECTED = [RecordedTask("café", {"big": Outcome(True, 1234.5), "small": Outcome(False, 0.25)})]


@pytest.fixture
def read(tmp_path):
    def saved(content):
        file = tmp_path / "outcomes.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_outcomes(file)

    return saved


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        "sep=;\ntask;class;model;solved;cost_usd\nt;café;big;WAHR;1.234,50\nt;café;small;FALSCH;0,25\n",
        'Results,,\n\n,Model, Task ID ,Cost (USD),Solved?,Class,Note\n,big,t,"$1,234.50",TRUE,café,"a\nb"\n'
        ",,,,,,\n,small,t,2.5E-1,no,,\n,,Total,1234.75,1,,\n",
        PLAIN + PLAIN,
        "task;class;model;solved;Cost, USD\nt;café;big;1;1234,5\nt;café;small;0;0,25\n",
        "| task | class | model | solved | cost_usd |\n|-|-|-|-|-|\n|t|café|big|1.0|1 234.5|\n|t|café|small|0|.25|",
    ],
    ids=[
        "plain",
        "windows",
        "utf-16 tabs",
        "german",
        "dressed up",
        "joined twice",
        "comma in a heading",
        "markdown",
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content)[0] == EXPECTED


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", ":1: No header was found."),
        ("task,model,solved\nt,m,1", ":1: The header has no column cost_usd."),
        ("task,model,solved,cost,cost\nt,m,1,1,2", ":1: There are two columns cost_usd."),
        (HEADER, "There are no rows"),
        (HEADER + "t,c,m,maybe,1", ":2: 'maybe' does not say whether"),
        (HEADER + "t,c,m,1,", ":2: This row has no cost_usd."),
        (HEADER + "t,c,m,1,-1", ":2: '-1' is not a cost"),
        (HEADER + "t,c,m,1,nan", ":2: 'nan' is not a cost"),
        (HEADER + "t,c,m,1,0,25", ":2: This row has more cells"),
        (HEADER + 't,c,m,1,"1,234"', ":2: The cost '1,234' could be read in two ways."),
        (HEADER + "t,c,m,1,1\n\nt,c,m,0,1", ":4: 'm' already has another outcome"),
        (HEADER + "t,c,m,1,1\nt,d,n,0,1", ":3: 't' has the class 'd' here"),
        (HEADER + "".join(f"t,c,m{n},1,1\n" for n in range(MAX_MODELS + 1)), "The limits are"),
        (PLAIN.encode("cp1252"), ":2: This line is not valid UTF-8. Save it as UTF-8."),
        (b"PK\x03\x04\x00\x00sheet", "not plain text"),
    ],
)
def test_mistakes_are_named(read, content, complaint):
    with pytest.raises(InputError) as error:
        read(content)
    assert complaint in str(error.value)


def test_a_task_that_lacks_a_model_is_kept_with_a_warning(read):
    cases, [warning] = read(PLAIN + "u,,big,1,1\n")
    assert list(cases[1].outcomes) == ["big"] and ":4: 'u' has no row for 'small'" in warning
