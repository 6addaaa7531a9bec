import json

CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/__init__.py": "",
    "tests/test_add.py": "import unittest\n\nimport calc\n\n\nclass Add(unittest.TestCase):\n"
    "    def test_numbers(self):\n        self.assertEqual(calc.add(1, 2), 3)\n\n"
    "    def test_text(self):\n        self.assertEqual(calc.add('a', 'b'), 'ab')\n",
}
UNITTEST = "python3 -B -m unittest -q"
DIVIDES = "printf '\\n\\ndef divide(a, b):\\n    return a / b\\n' >>calc.py"
DIVIDE_WORKS = {"type": "test_passes", "command": "python3 -Bc 'import calc; assert calc.divide(6, 3) == 2'"}


def calculator(scratch, command=UNITTEST, files=None, **settings):
    scratch.init(CALC | (files or {}), quality_gates={"tests": True, "test_command": command}, **settings)


def writes_test(check, name="divide"):
    head = "import unittest\\n\\nimport calc\\n\\n\\nclass Case(unittest.TestCase):\\n    def test_it(self):"
    return f"printf '{head}\\n        {check}\\n' >tests/test_{name}.py"


def expects(quotient):
    return writes_test(f"self.assertEqual(calc.divide(7, 2), {quotient})")


def ends_with(text):
    return f"finish '{json.dumps(text)[1:-1]}'"


def verdict(decision, reason="as I said", *, accepting=False):
    found = """$(grep -oE '\\b[0-9a-f]{16}\\b' "$PROMPT" | xargs)""" if accepting else ""
    reply = json.dumps(json.dumps({"verdict": decision, "reason": reason, "accepts": ["FOUND"]}))[1:-1]
    return "finish '" + reply.replace("FOUND", f"'\"{found}\"'") + "'"


def trailer(scratch, revision="HEAD"):
    return scratch.sh(f"git log -1 --format='%(trailers:key=Bernstein-Proof,valueonly)' {revision}")
