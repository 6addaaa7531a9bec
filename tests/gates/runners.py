"""Small failing suites for real test runners, with the names that their output must give."""

_JS = """
describe('cart', () => {
  it('adds', () => {});
  it('removes', () => { throw new Error('no'); });
  describe('total', () => { it('rounds', () => { throw new Error('no'); }); });
});
"""
_NODE = "const {describe, it} = require('node:test');" + _JS
_BROKEN = {"b.test.js": "syntax error here("}
_JEST = {"package.json": '{"jest": {}}', "a.test.js": _JS}
_GO = {
    "go.mod": "module shop\ngo 1.20\n",
    "a_test.go": """package shop
import "testing"
func TestAdds(t *testing.T) {}
func TestRemoves(t *testing.T) { t.Run("last item", func(t *testing.T) { t.Fatal("no") }) }
""",
}
_GO_TEST = 'package {}\nimport "testing"\nfunc TestMore(t *testing.T) {{ {} }}\n'
_CARGO = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "#[test]\nfn adds() {}\n#[test]\nfn removes() { panic!() }\n",
    "tests/cart.rs": "#[test]\nfn rounds() { panic!() }\n",
}

# The command, the files, and the failing tests. None where names would not tell the whole story.
SUITES = {
    "jest": ("jest", _JEST, ("./a.test.js › cart › removes", "./a.test.js › cart › total › rounds")),
    "jest-broken-file": ("jest", _JEST | _BROKEN, None),
    "vitest": (
        "vitest run --globals",
        {"a.test.js": _JS},
        ("a.test.js > cart > removes", "a.test.js > cart > total > rounds"),
    ),
    "vitest-broken-file": ("vitest run --globals", {"a.test.js": _JS} | _BROKEN, None),
    "mocha": ("mocha a.test.js", {"a.test.js": _JS}, ("cart removes", "cart total rounds")),
    "mocha-failed-hook": ("mocha a.test.js", {"a.test.js": "before(() => { throw Error() });" + _JS}, None),
    "node-tap": (
        "node --test --test-reporter=tap",
        {"a.test.js": _NODE},
        ("cart › removes", "cart › total › rounds"),
    ),
    "node-spec": (
        "node --test --test-reporter=spec",
        {"a.test.js": _NODE},
        ("a.test.js › removes", "a.test.js › rounds"),
    ),
    "node-broken-file": ("node --test", {"a.test.js": _NODE} | _BROKEN, None),
    "npm-script-cut-short": (
        "npm test",
        {"package.json": '{"scripts": {"test": "node --test && false"}}', "a.test.js": _NODE},
        None,
    ),
    "go": ("go test ./...", _GO, ("shop.TestRemoves", "shop.TestRemoves/last_item")),
    "go-panic": ("go test ./...", _GO | {"b_test.go": _GO_TEST.format("shop", "panic(1)")}, None),
    "go-broken-package": ("go test ./...", _GO | {"b/b_test.go": _GO_TEST.format("b", "nope()")}, None),
    "cargo": (
        "cargo test --no-fail-fast",
        _CARGO,
        ("shop src/lib.rs: removes", "cart tests/cart.rs: rounds"),
    ),
    "cargo-stopped-early": ("cargo test", _CARGO, None),
}
