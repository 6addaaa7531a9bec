import pytest

from bernstein.errors import InputError
from bernstein.extras.knowledge.skills import load_skills

PACK = "---\r\nname: qa\r\ndescription: Vérifie tout.\r\n---\r\nUse our harness.\r\n"


def with_pack(root, data, name="qa"):
    (root / ".bernstein/skills" / name).mkdir(parents=True)
    (root / ".bernstein/skills" / name / "SKILL.md").write_bytes(data)
    return load_skills(root)


def test_every_role_has_a_pack():
    roles = "architect backend devops docs frontend manager qa resolver reviewer security"
    assert " ".join(name for name, skill in load_skills(None).items() if skill.body) == roles


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_project_overrides_a_pack_however_it_was_saved(tmp_path, encoding):
    skill = with_pack(tmp_path, PACK.encode(encoding))["qa"]
    assert (skill.description, skill.body) == ("Vérifie tout.", "Use our harness.")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Just text", ":1: It has no description"),
        ("---\nname: x\ndescription: a: b\n---\n", ":3: The front"),
        ("x" * 300_000, "at most"),
    ],
    ids=["bare", "not YAML", "huge"],
)
def test_a_bad_pack_is_named_with_its_line(tmp_path, text, said):
    with pytest.raises(InputError, match=f"skills/mine/SKILL.md.*{said}"):
        with_pack(tmp_path, text.encode(), "mine")


def test_a_pack_in_a_legacy_encoding_is_named_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"SKILL\.md:\d: This line is not valid UTF-8"):
        with_pack(tmp_path, PACK.encode("cp1252"))
