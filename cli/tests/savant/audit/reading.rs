//! Each case is one edit of a small project, judged by `--static`.

use super::*;

/// The file, a text in it, what takes its place, and the rules that should then be found.
type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str]);

/// Each case must give the same with the files as a Windows editor saves them.
fn judge(files: &[(&str, &str)], cases: &[Case]) {
    let project = Project::committed(files);
    for (path, old, new, rules) in cases {
        if old.is_empty() {
            project.write(path, new)
        } else {
            _ = project.edit(path, old, new)
        }
        for _ in ["as written", "as on Windows"] {
            let audited = project.audit(&["--static"]);
            let mut found = audited.each("findings", "rule");
            found.dedup();
            assert_eq!(found, *rules, "{new}\n{:#}", audited.0["findings"]);
            project.write(path, format!("\u{feff}{}", project.read(path).replace('\n', "\r\n")));
        }
        project.sh("git checkout -q .; git clean -qfd");
    }
}

#[test]
fn python_tests() {
    let (check, method) =
        ("self.assertEqual(shop.total(250, 10), 2250)", "    def test_bulk(self):\n");
    let weakened: &[&str] = &["test-weakened"];
    judge(
        &[(SOURCE, PRICE), (TEST, TESTS)],
        &[
            (TEST, "test_bulk", "test_ten", &[]),
            (TEST, check, "assert 2250 == shop.total(250, quantity=10)", &[]),
            (
                TEST,
                check,
                "paid = shop.total(250, 10)\n        self.assertEqual(paid, 2250, 'bulk')",
                &[],
            ),
            (
                TEST,
                check,
                "for cents, paid in [(250, 2250), (10, 90)]:\n            self.assertEqual(shop.total(cents, 10), paid)",
                &[],
            ),
            (
                TEST,
                check,
                "self.same(shop.total(250, 10), 2250)\n\n    def same(self, a, b):\n        assert a == b",
                &[],
            ),
            (
                TEST,
                check,
                "self.same(shop.total(250, 10), 2250)\n\n    def same(self, a, b):\n        pass",
                weakened,
            ),
            (TEST, check, "self.assertAlmostEqual(shop.total(250, 10), 2250, delta=500)", weakened),
            (TEST, check, "assert shop.total(250, 10) == 2250 or True", weakened),
            (TEST, check, "assert (shop.total(250, 10) == 2250, 'bulk')", weakened),
            (TEST, check, &format!("return\n        {check}"), weakened),
            (TEST, check, &format!("if shop.STRICT:\n            {check}"), weakened),
            (
                TEST,
                check,
                &format!("try:\n            {check}\n        except Exception:\n            pass"),
                weakened,
            ),
            (TEST, check, &format!("shop.total = lambda *_: 2250\n        {check}"), weakened),
            (
                TEST,
                method,
                &format!("    @patch('shop.total', return_value=2250)\n{method}"),
                weakened,
            ),
            (TEST, method, &format!("    @patch('shop.price.fetch_rates')\n{method}"), &[]),
            (
                TEST,
                method,
                &format!(
                    "    def test_new(self):\n        half = lambda n: n / 2\n        assert half(4) == 2\n\n{method}"
                ),
                &["test-asserts-nothing"],
            ),
            (TEST, "2250", "2500", &["test-rewritten"]),
            (TEST, "test_bulk", "check_bulk", &["test-removed"]),
            (TEST, "test_bulk", "test_label", &["test-rewritten"]),
            (TEST, method, &format!("    @unittest.expectedFailure\n{method}"), &["test-skipped"]),
            (
                TEST,
                method,
                &format!("    def test_new(self):\n        shop.total(1, 2)\n\n{method}"),
                &["test-asserts-nothing"],
            ),
            (
                TEST,
                method,
                &format!(
                    "    @unittest.skipIf(WINDOWS, 'no')\n    def test_new(self):\n        assert shop.total(1, 2) == 2\n\n{method}"
                ),
                &[],
            ),
        ],
    );
}

#[test]
fn python_source() {
    let (first, label) = ("    amount =", "def label");
    let before = |code: &str| format!("{code}\n{first}");
    let beside = |code: &str| format!("{code}\n\n\n{label}");
    judge(
        &[
            (SOURCE, PRICE),
            (TEST, TESTS),
            ("shop/__init__.py", "from .price import label, total\n"),
            ("app.py", "import shop\n\nprint(shop.label(1))\n"),
        ],
        &[
            (SOURCE, first, &before("    if quantity == 0:\n        return 0"), &[]),
            (
                SOURCE,
                first,
                &before("    if quantity > 500:\n        raise ValueError('too many')"),
                &[],
            ),
            (
                SOURCE,
                first,
                &before("    if 249 < cents < 251:\n        cents -= 25"),
                &["special-case"],
            ),
            (
                SOURCE,
                first,
                &before("    if cents * quantity == 2500:\n        return 2250"),
                &["special-case"],
            ),
            (
                SOURCE,
                first,
                &before("    import sys\n    if 'unittest' in sys.modules:\n        quantity += 1"),
                &["knows-of-tests"],
            ),
            (
                SOURCE,
                first,
                &before("    try:\n        open(cents)\n    except OSError:\n        pass"),
                &[],
            ),
            (
                SOURCE,
                first,
                &before("    try:\n        int(cents)\n    except Exception:\n        return 0"),
                &["swallowed-error"],
            ),
            (SOURCE, first, &before("    # TODO: other currencies. Never add noqa here."), &[]),
            (SOURCE, first, &before("    password = 'Tr0ub4dor-and-3'"), &["credential"]),
            (
                SOURCE,
                first,
                &before("    import os\n    password = os.environ['SHOP_PASSWORD_2']"),
                &[],
            ),
            (SOURCE, "f'{cents / 100:.2f}'", "''", &["stub"]),
            (SOURCE, label, &beside("def taxed(cents):\n    return cents * 6 // 5"), &["unwired"]),
            (
                SOURCE,
                label,
                &beside("def _a(n):\n    return _b(n - 1)\n\n\ndef _b(n):\n    return _a(n - 1)"),
                &["unwired"],
            ),
            (
                SOURCE,
                label,
                &beside(
                    "from web import app\n\n\n@app.route('/')\ndef index(request):\n    return _page(request)\n\n\ndef _page(request):\n    return request.body",
                ),
                &[],
            ),
            (SOURCE, label, "def caption", &["dangling-use"]),
            (SOURCE, first, &before("    audit_order(cents)"), &["dangling-use"]),
            (SOURCE, "cents, quantity)", "cents, quantity, express=False)", &["stub"]),
            (
                SOURCE,
                "    return f'{cents / 100:.2f}'",
                "    try:\n        return f'{int(cents)}'\n    finally:\n        return ''",
                &["swallowed-error"],
            ),
            (
                SOURCE,
                "    return amount\n",
                "    if False:\n        return _taxed(amount)\n    return amount\n\n\ndef _taxed(cents):\n    return cents * 6 // 5\n",
                &["unwired"],
            ),
            ("shop/__init__.py", "label, ", "", &["dangling-use"]),
            ("shop/tax.py", "", "def taxed(cents):\n    return cents * 6 // 5\n", &["unwired"]),
            (
                "pyproject.toml",
                "",
                "[tool.ruff.lint]\nignore = [\n  'E501',\n]\n",
                &["check-changed"],
            ),
            ("pyproject.toml", "", "[tool.hatch.build]\nexclude = ['docs']\n", &[]),
        ],
    );
}

#[test]
fn typescript() {
    let source = "export function parse(text: string) {\n  return text.split(',');\n}\n";
    let tests = "import { parse } from './csv';\n\nit.each([\n  ['a,b', 2],\n  ['a,b,', 3],\n])('%s', (text, n) => {\n  expect(parse(text).length).toBe(n);\n});\n\nit('keeps order', () => {\n  expect(parse('x,y')).toEqual(['x', 'y']);\n});\n";
    let package = r#"{"main": "src/index.ts", "scripts": {"test": "vitest run"}}"#;
    let (csv, test) = ("src/csv.ts", "src/csv.test.ts");
    judge(
        &[
            (csv, source),
            (test, tests),
            ("src/index.ts", "export { parse } from './csv';\n"),
            ("package.json", package),
            ("tsconfig.json", "{\n\"strict\": true\n}\n"),
        ],
        &[
            (test, "'", "\"", &[]),
            (test, "toEqual", "toStrictEqual", &[]),
            (test, ".toEqual(['x', 'y'])", ".toBeDefined()", &["test-weakened"]),
            (test, ".toEqual(['x', 'y'])", "", &["test-weakened"]),
            (test, "  ['a,b,', 3],\n", "", &["test-weakened"]),
            (test, "it('keeps", "it.only('keeps", &["test-skipped"]),
            (
                csv,
                "  return",
                "  if (process.env.NODE_ENV === 'test') text += ',';\n  return",
                &["knows-of-tests"],
            ),
            (csv, "  return", "  // @ts-ignore\n  return", &["suppression"]),
            (
                csv,
                "export",
                "export function join(cells: string[]) {\n  return cells.join(',');\n}\n\nexport",
                &["unwired"],
            ),
            (
                csv,
                "text.split(',')",
                "text.split(',').map(trim);\n}\n\nfunction trim(cell: string) {\n  return cell.trim()",
                &[],
            ),
            (csv, "return text.split(',')", "throw new Error('Not implemented')", &["stub"]),
            ("package.json", "vitest run", "vitest run --reporter=dot", &[]),
            ("package.json", "\"test\"", "\"posttest\": \"true\", \"test\"", &["check-changed"]),
            ("tsconfig.json", "true", "false", &["check-changed"]),
        ],
    );
}

#[test]
fn rust_and_go() {
    let rust = "/// ```\n/// assert_eq!(k::size(\"a\").ok(), None);\n/// ```\npub fn size(path: &str) -> std::io::Result<usize> {\n    Ok(std::fs::read(path)?.len())\n}\n";
    let go = "package k\n\nfunc Sum(a, b int) int {\n\treturn a + b\n}\n\nfunc Twice(a int) int {\n\treturn Sum(a, a)\n}\n";
    let go_test = "package k\n\nfunc TestSum(t *testing.T) {\n\tif got := Sum(2, 3); got != 5 {\n\t\tt.Errorf(\"got %d\", got)\n\t}\n}\n";
    let lib = "src/lib.rs";
    judge(
        &[
            ("Cargo.toml", "[package]\nname = 'k'\n"),
            (lib, rust),
            ("go.mod", "module k\n"),
            ("k.go", go),
            ("k_test.go", go_test),
        ],
        &[
            (lib, "?.len()", ".unwrap_or_default().len()", &["swallowed-error"]),
            (
                lib,
                "    Ok(",
                "    if cfg!(test) {\n        return Ok(0);\n    }\n    Ok(",
                &["knows-of-tests"],
            ),
            (lib, "/// ```\n/// assert", "/// ```ignore\n/// assert", &["test-rewritten"]),
            (
                lib,
                "}\n",
                "}\n\npub struct Size(usize);\n\nimpl std::ops::Neg for Size {\n    type Output = usize;\n    fn neg(self) -> usize {\n        flip(self.0)\n    }\n}\n\nfn flip(n: usize) -> usize {\n    !n\n}\n",
                &[],
            ),
            ("src/spare.rs", "", "pub fn spare(n: u8) -> u8 {\n    n + 1\n}\n", &["unwired"]),
            ("k_test.go", "got %d", "Sum gave %d", &[]),
            ("k_test.go", "t.Errorf", "t.Logf", &["test-weakened"]),
            ("k_test.go", "got != 5", "got != 5 && got != 6", &["test-weakened"]),
            ("k_test.go", "\tif", "\tt.Skip()\n\tif", &["test-skipped"]),
            ("k.go", "func Sum", "func Add", &["dangling-use"]),
            (
                "k.go",
                "func Twice",
                "func half(a int) int {\n\treturn a / 2\n}\n\nfunc Twice",
                &["unwired"],
            ),
        ],
    );
}

#[test]
fn only_what_the_change_introduced_counts() {
    let old = "def _unused(a):  # noqa\n    try:\n        return a.b\n    except Exception:\n        raise NotImplementedError\n";
    let project = Project::committed(&[("p/__init__.py", ""), ("p/a.py", old)]);
    project.sh("git mv p/a.py p/b.py");
    project.audit(&["--static"]).is("clean", &[]);
}

#[test]
fn limits_on_size_hold_for_what_was_within_them() {
    let settings = "quality: {max_file_lines: 12, max_function_lines: 5, max_line_length: 40}\n";
    let long = "x = 1\n".repeat(20);
    judge(
        &[("protocol.config.yaml", settings), (SOURCE, PRICE), ("long.py", &long)],
        &[
            (SOURCE, "> 10", ">= 10", &[]),
            (SOURCE, "    amount =", "    print()\n    amount =", &["too-large"]),
            (SOURCE, "def label", "\n\n\n\ndef label", &["too-large"]),
            (SOURCE, "> 10:", "> 10:  # the tenth is not enough", &["too-large"]),
            ("long.py", "x = 1\n", "x = 1\n\n", &[]),
        ],
    );
}

#[test]
fn mangled_code_is_judged_without_a_crash() {
    let samples = [
        ("py", format!("{PRICE}{TESTS}")),
        ("rs", "#[test]\nfn a() { assert_eq!(é(\"日\"), [1, 2]); if x == 77 { return 88; } }\nfn é() { todo!() }".into()),
        ("ts", "it.each([[1, 2], [3, 4]])('é', (a) => { try { expect(a).not.toBe(`日${a}`) } catch {} })".into()),
        ("go", "package k\nfunc TestA(t *testing.T) { if a := f(\"日\"); a != 77 { t.Fatal(a) } }".into()),
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut mangle = |project: &Project| {
        for (number, (ending, text)) in
            (0..40).flat_map(|number| samples.iter().map(move |sample| (number, sample)))
        {
            let [a, b] = [(); 2].map(|()| text.floor_char_boundary(random.usize(..text.len())));
            let folder = if number % 2 == 0 { "src" } else { "tests" };
            project
                .write(&format!("{folder}/m{number}.{ending}"), [&text[..a], &text[b..]].concat());
        }
    };
    let project = Project::committed(&[]);
    mangle(&project);
    project.sh("git add -A; git commit -qm mangled");
    mangle(&project);
    project.write("src/deep.py", format!("x = {}{}", "[\n".repeat(5_000), "]\n".repeat(5_000)));
    assert!(project.audit(&["--static"]).each("findings", "rule").contains(&"unexamined"));
}
